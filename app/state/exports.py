"""Has the service export the run on show, or the experiment as a script."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.state.notices import Notice, Notices
from app.state.prompts import Prompts, ask_for_trust
from app.state.run_data import RunData
from app.state.runs import RunController
from app.state.service import ServiceClient
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.watched import why_it_cannot_be_rebuilt
from workbench_core.spec.protocol.exports import ExportRequest, ExportResult, SaveScriptRequest


class Exports:
    """Asks the user where to write, unless `out` is given, and reports the result as a notice."""

    def __init__(
        self,
        runs: RunController,
        service: ServiceClient,
        notices: Notices,
        prompts: Prompts,
        run_data: RunData,
        trusted_run_path: Callable[[bool], Path | None],
    ) -> None:
        self._runs = runs
        self._service = service
        self._notices = notices
        self._prompts = prompts
        self._run_data = run_data
        self._trusted_run_path = trusted_run_path

    def export(self, kind: str, out: Path | None = None) -> None:
        feed = self._runs.shown
        watched_run = feed.path if feed and feed.watched else None
        if feed and watched_run and not EXPORTS[kind].suits_watched_runs:
            self._notices.say(why_it_cannot_be_rebuilt(feed.contents.facts) or "")
            return
        out = out or self._prompts.where_to_export(EXPORTS[kind].file_name)
        if out is None:
            return
        use_of_data = EXPORTS[kind].data
        if run := watched_run or self._trusted_run_path(use_of_data == "needed"):
            data = () if use_of_data == "unused" else self._run_data.named(run)
            request = ExportRequest(run, kind, out, replace=True, data=data)
            self._service.ask(request, partial(self._report_on_run, run))
            self._notices.inform(f"Exporting to {out}…")

    def save_script(
        self, experiment: Experiment, out: Path | None = None, short: bool = False
    ) -> None:
        out = out or self._prompts.where_to_export("train.py")
        if out is not None and ask_for_trust(self._prompts, experiment):
            self._service.ask(SaveScriptRequest(experiment, out, short), self._report)

    def _report_on_run(self, run: Path, result: ExportResult | TrickbenchError) -> None:
        self._run_data.note_reply(run, result)
        self._report(result)

    def _report(self, result: ExportResult | TrickbenchError) -> None:
        if isinstance(result, TrickbenchError):
            self._notices.say(str(result))
        else:
            text = " ".join([f"Wrote {' and '.join(result.files)}.", *result.notes])
            # Notes tell of what the export lacks, so they stay until they are dismissed.
            self._notices.post(Notice(text, tone="success", fades=not result.notes))
