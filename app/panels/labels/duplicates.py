"""Lists the copies across the splits of the document's data, for the user to exclude."""

from functools import partial
from pathlib import Path

from app.panels.labels.review import Review
from app.panels.labels.sample_table import Column
from app.state.workbench import Workbench
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.experiment.corrections import KEY
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.label_text import describe_duplicates, describe_likeness
from workbench_core.spec.protocol.labels import (
    DataSampleViewsRequest,
    DuplicateList,
    DuplicatePair,
    DuplicatesRequest,
    ListedSample,
)
from workbench_core.spec.protocol.origins import ImageFile

_HINT = (
    "Held-out samples that have a copy in another split will appear here in pairs, even if the "
    "copy was resized, recompressed or mirrored."
)
_STALE = "The data's settings have changed since this search, so the splits may differ now."


class DuplicateReview(Review):
    """The left sample of a pair is in the earlier split, which is usually the training split."""

    def __init__(self, workbench: Workbench) -> None:
        self.pairs: list[DuplicatePair] = []
        self._searched: Experiment | None = None
        self._are_images = True
        columns = [
            self._sample_column("Sample", "first"),
            self._sample_column("Held-out copy", "second"),
            Column("Likeness", self._likeness, characters=11),
        ]
        super().__init__(workbench, "Find duplicates", _HINT, columns)
        self.keep = self.add_decision("Keep both", "K", "They are different samples.", self._keep)
        self.exclude_first = self.add_decision(
            "Exclude the sample",
            "E",
            "Leaves out the left one. Runs are then still scored on the same samples.",
            partial(self._exclude, "first"),
        )
        self.exclude_second = self.add_decision(
            "Exclude the held-out copy",
            "H",
            "Leaves out the right one. Runs are then still trained on the same samples.",
            partial(self._exclude, "second"),
        )
        self.add_clear_button()
        workbench.document.changed.connect(self._on_edit)

    def start_search(self) -> None:
        workbench = self._workbench
        if workbench.checks.check_document():
            self.begin()
            self._searched = workbench.document.experiment
            request = DuplicatesRequest(self._searched)
            workbench.audit_service.ask(
                request, self._on_reply, self.progress.report, interruptible=True
            )

    def origin_of(self, sample: ListedSample) -> ImageFile:
        return ImageFile(path=Path(sample.path))

    def caption_of(self, sample: ListedSample) -> tuple[tuple[str, str], ...]:
        return ((_describe(sample), self._theme.text),)

    def _sample_column(self, title: str, side: str) -> Column:
        def sample(row: int) -> ListedSample:
            return getattr(self.pairs[row], side)

        def text(row: int) -> str:
            decision = self.decision_on(sample(row))
            details = _describe(sample(row)) + (f" · {decision}" if decision else "")
            between = "\n" if self._are_images else " · "
            return f"{sample(row).sample}{between}{details}"

        return Column(title, text, sample)

    def _likeness(self, row: int) -> str:
        return describe_likeness(self.pairs[row]).replace(", ", ",\n")

    def _on_reply(self, reply: DuplicateList | TrickbenchError) -> None:
        self.end()
        if self._searched is None or isinstance(reply, Cancelled):
            return
        if isinstance(reply, TrickbenchError):
            self.summary.say(str(reply), "error")
            return
        self.pairs, self._are_images = reply.pairs, reply.are_images
        # Without the list, the service need not read the data again after each decision.
        self.views.use(partial(DataSampleViewsRequest, self._searched.with_values({KEY: ""})))
        self.show_results(len(reply.pairs), describe_duplicates(reply))
        self._on_edit()

    def _on_edit(self) -> None:
        if self._searched is None:
            return
        before, now = self._searched, self._workbench.document.experiment
        if (before.data.sources, before.task) != (now.data.sources, now.task):
            self._searched = None
            self.forget_results()
        elif self.pairs:
            data = now.data.model_copy(update={"corrections": before.data.corrections})
            is_stale = (data, now.seed) != (before.data, before.seed)
            self.notes.say(_STALE if is_stale else "", "caution")

    def _keep(self, rows: list[int]) -> None:
        """A sample that has been relabelled stays so."""
        samples = [each for row in rows for each in self.table.samples_in(row)]
        decisions = map(self._corrections.row_for, samples)
        pairs = zip(samples, decisions, strict=True)
        self._corrections.keep([each for each, row in pairs if not row or row.action != "relabel"])

    def _exclude(self, side: str, rows: list[int]) -> None:
        self._corrections.exclude([getattr(self.pairs[row], side) for row in rows])


def _describe(sample: ListedSample) -> str:
    return f"{sample.split}, {sample.label}" if sample.label else sample.split
