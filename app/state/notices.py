"""Messages that the user must not miss. The window shows them in its banner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QObject, Signal

from app.state.feed import RunFeed
from workbench_core.client.hosts.ssh import HostUnreachable
from workbench_core.spec.experiment.remedies import Remedy, is_out_of_memory, memory_remedies
from workbench_core.spec.experiment.watched import WatchedScript, script_name
from workbench_core.spec.protocol.messages import RESUME_DEVICE_KEY
from workbench_core.store.ticket import how_to_attach

_MOST_WARNINGS = 3

Tone = Literal["warning", "info", "success"]


@dataclass(frozen=True)
class NoticeAction:
    """A button on the banner. Pressing it also dismisses the notice."""

    title: str
    carry_out: Callable[[], object]


@dataclass(frozen=True)
class Notice:
    """A message, and what the user can do about it. An empty text clears the banner."""

    text: str = ""
    offers_resume: bool = False
    remedies: tuple[Remedy, ...] = ()
    lacks_device: bool = False
    """Whether the run can be resumed only on another kind of device than its own."""
    tone: Tone = "warning"
    actions: tuple[NoticeAction, ...] = ()
    fades: bool = False
    """Whether it goes away by itself, once there has been time to read it."""


class Notices(QObject):
    """Holds the latest notice."""

    posted = Signal(object)
    """The new `Notice`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.latest = Notice()
        self._last_report: tuple[RunFeed, str, bool] | None = None

    def say(self, text: str) -> None:
        """Warn of something that went wrong or was refused. It stays until it is dismissed."""
        self.post(Notice(text))

    def inform(self, text: str) -> None:
        """Tell of something that is neither good nor bad, such as work that has begun."""
        self.post(Notice(text, tone="info"))

    def confirm(self, text: str) -> None:
        """Tell of a success. It goes away by itself."""
        self.post(Notice(text, tone="success", fades=True))

    def report_run(self, feed: RunFeed, can_resume: bool, finding: Notice | None = None) -> None:
        """Post a run's failure or its warnings, unless they were the last that was posted of it.

        `finding` is what the diagnosis has to add.
        """
        failure = _describe_failure(feed)
        text = failure or _describe_warnings(feed)
        if finding is not None:
            text = f"{text}\n{finding.text}".lstrip()
        is_trouble = bool(text)
        if feed.watched:
            text = f"{text}\n{_describe_watching(feed.watched)}".lstrip()
        offers_resume = bool(failure) and can_resume
        if self._last_report == (feed, text, offers_resume):
            return
        self._last_report = (feed, text, offers_resume)
        if not is_trouble:
            self.post(Notice(text, tone="info", fades=bool(text)))
            return
        remedies: tuple[Remedy, ...] = ()
        if failure and feed.experiment and is_out_of_memory(failure):
            device = feed.contents.facts["environment"]["device"]
            remedies = tuple(memory_remedies(feed.experiment, device))
        elif not failure:
            remedies = _remedies_of_models(feed)
        actions = finding.actions if finding else ()
        self.post(Notice(text, offers_resume, remedies, _lacks_device(feed), actions=actions))

    def post(self, notice: Notice) -> None:
        self.latest = notice
        self.posted.emit(notice)


def _lacks_device(feed: RunFeed) -> bool:
    return feed.error is not None and feed.error.key == RESUME_DEVICE_KEY


def _describe_failure(feed: RunFeed) -> str:
    """Why the run broke off, or nothing if it did not."""
    if feed.live:
        return ""
    if feed.status == "detached":
        return _describe_detachment(feed)
    if _lacks_device(feed):
        device = feed.contents.facts["plan"]["choices"]["train.device"]
        return (
            f"This run trained on {device}, which is not available. It can go on with the first "
            "GPU that there is, or else the CPU, though not with the very same numbers."
        )
    if feed.error is not None:
        cause = str(feed.error)
    elif feed.status == "failed":
        cause = feed.contents.facts.get("error", "The run failed.")
    elif feed.status == "interrupted":
        cause = "This run was interrupted: its process ended without warning."
    else:
        return ""
    if feed.resumable:
        return f"{cause} The records and the last checkpoint are kept."
    return cause


def _describe_detachment(feed: RunFeed) -> str:
    if feed.error is None:
        return f"This run was left on {feed.host or 'its host'}. Resume attaches to it again."
    cause = str(feed.error).removesuffix(how_to_attach(feed.path)).strip()
    if isinstance(feed.error, HostUnreachable):
        return f"{cause} The window tries again every minute, and Resume tries now."
    return f"{cause} Resume attaches to it again."


def _remedies_of_models(feed: RunFeed) -> tuple[Remedy, ...]:
    """The remedies for the mistakes that the run found in its models, and warned of."""
    models = feed.contents.facts.get("plan", {}).get("models", {})
    return tuple(
        Remedy(title, values)
        for notes in models.values()
        for title, values in notes.get("remedies", {}).items()
    )


def _describe_watching(watched: WatchedScript) -> str:
    return (
        f"This run is watched in {script_name(watched['script'])}. The Training, Model and Tricks "
        "panels show the experiment that you are editing, which is not this run's."
    )


def _describe_warnings(feed: RunFeed) -> str:
    warnings = feed.contents.events("warning")
    lines = warnings[:_MOST_WARNINGS]
    if len(warnings) > _MOST_WARNINGS:
        lines.append(f"… and {len(warnings) - _MOST_WARNINGS} more; 'trickbench show' lists them.")
    return "\n".join(lines)
