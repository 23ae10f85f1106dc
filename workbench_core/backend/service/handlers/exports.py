"""Answers the requests to export an experiment or a run."""

from workbench_core.backend.export.kinds import export
from workbench_core.backend.export.script import Script
from workbench_core.backend.export.short.refusal import NoShortScript
from workbench_core.backend.export.short.script import ShortScript
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.exports import (
    ExportRequest,
    ExportResult,
    SaveScriptRequest,
    ScriptTextRequest,
    ShownScript,
    ShowScriptRequest,
)


@handles(ExportRequest)
def export_run(request: ExportRequest, progress: Progress) -> ExportResult:
    result = export(request.run, request.kind, request.out, progress, request.replace, request.data)
    return ExportResult.model_validate(result)


@handles(ScriptTextRequest)
def script_text(request: ScriptTextRequest, progress: Progress) -> str:
    dataset = preprocessing_for(request.experiment, progress, allow_stale=True).dataset
    return Script(request.experiment, dataset).text()


@handles(ShowScriptRequest)
def show_script(request: ShowScriptRequest, progress: Progress) -> ShownScript:
    dataset = preprocessing_for(request.experiment, progress, allow_stale=True).dataset
    note = ""
    if request.short:
        try:
            return ShownScript(text=ShortScript(request.experiment, dataset).text(), is_short=True)
        except NoShortScript as error:
            note = f"This is the exact script, because a short one cannot {error.lack}."
    return ShownScript(text=Script(request.experiment, dataset).text(), is_short=False, note=note)


@handles(SaveScriptRequest)
def save_script(request: SaveScriptRequest, progress: Progress) -> ExportResult:
    dataset = preprocessing_for(request.experiment, progress).dataset
    script_class = ShortScript if request.short else Script
    script = script_class(request.experiment, dataset, load=True)
    files = script.write(request.out, replace=True)
    return ExportResult(files=[str(file) for file in files], notes=script.notes)
