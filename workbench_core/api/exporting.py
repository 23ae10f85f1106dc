"""Exporting a run. A service does the work, so the caller need not import torch."""

from pathlib import Path

from workbench_core.api.asking import ask_service
from workbench_core.api.calls import PathLike
from workbench_core.api.run import Run, path_of
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.protocol.exports import ExportRequest, ExportResult
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run_code import running_code_of


def export(
    run: Run | PathLike,
    to: str,
    out: PathLike,
    *,
    data: PathLike | None = None,
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> ExportResult:
    """Writes a run to the new file or folder `out`, in a format such as `hugging-face` or `onnx`.

    The result has the `files` that were written, and `notes` on them. `data` says where the run's
    data is, if it has moved. `trust` and `code` are as in `resume`.
    """
    if to not in EXPORTS:
        raise InputError(f"Cannot export to '{to}'. {suggest(to, EXPORTS)}")
    path, destination = path_of(run).absolute(), Path(out).expanduser().absolute()
    refuse_existing(destination)
    places = () if data is None else (Path(data).expanduser().absolute(),)
    with running_code_of(path, trust=trust, code=code, data=places):
        return ask_service(ExportRequest(path, to, destination, data=places), progress)
