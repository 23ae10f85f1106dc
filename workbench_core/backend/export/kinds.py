"""Exports a run in any of the formats that `spec/catalog/exports.py` lists."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import torch

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.input_group import InputGroup, tensors_of
from workbench_core.backend.engine.moved_data import with_data_found
from workbench_core.backend.export.hugging_face.folders import write_adapter, write_model
from workbench_core.backend.export.model_files import WithPlainInputs, export_trained
from workbench_core.backend.export.script import Script
from workbench_core.backend.export.script_base import ScriptBase
from workbench_core.backend.export.short.script import ShortScript
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.probes.tensorboard_writer import (
    TensorBoardWriter,
    why_tensorboard_is_unavailable,
)
from workbench_core.errors import InputError, TrickbenchError, first_line
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.spec.catalog.trick_queries import tricks_that_gave_up
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import Rows
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.exports import ExportResult
from workbench_core.spec.protocol.inference import Evaluation
from workbench_core.store.contents import RunContents
from workbench_core.store.outputs import creating
from workbench_core.store.parameters import PARAMETERS, parameter_rows
from workbench_core.store.places import DATA_KEY
from workbench_core.store.run import read_contents
from workbench_core.store.tables import save_table

_SCRIPTS: dict[str, type[ScriptBase]] = {"short-script": ShortScript, "script": Script}
_FOLDERS = {"hugging-face": write_model, "peft-adapter": write_adapter}


def export(
    run: Path,
    kind: str,
    out: Path,
    progress: Progress,
    replace: bool = False,
    data: Sequence[Path] = (),
) -> ExportResult:
    """Writes the run to `out` in the format `kind`. Without `replace`, `out` must not exist.

    `data` says where the run's data is, if it has moved.
    """
    progress(f"Exporting to {kind}", 0, 0)
    if kind in _SCRIPTS:
        return _export_script(_SCRIPTS[kind], run, out, progress, replace, data)
    if kind == "report":
        with creating(out, replace) as temporary:
            notes = _write_report(run, temporary, progress, data)
    elif kind in _FOLDERS:
        with creating(out, replace) as temporary:
            notes = _FOLDERS[kind](run, temporary)
    elif kind in _WRITERS:
        with creating(out, replace) as temporary:
            notes = _WRITERS[kind](run, temporary, progress)
    else:
        notes = [export_trained(run, kind, out, replace)]
    if data and EXPORTS[kind].data == "unused":
        notes.append("This export does not read the data, so --data had no effect.")
    return ExportResult(files=[str(out)], notes=notes)


def _contents_with_data(run: Path, data: Sequence[Path], progress: Progress) -> RunContents:
    contents = read_contents(run)
    open_data = partial(dataset_of, progress=progress)
    contents.facts = with_data_found(contents.facts, run, data, open_data)
    return contents


def _export_script(
    script_class: type[ScriptBase],
    run: Path,
    out: Path,
    progress: Progress,
    replace: bool,
    data: Sequence[Path],
) -> ExportResult:
    facts = _contents_with_data(run, data, progress).facts
    experiment = experiment_of(facts, pinned=True)
    if experiment_of(facts).train.device == "auto":  # The script may run on another machine.
        experiment = experiment.with_values({"train.device": "auto"})
    dataset = dataset_of(experiment, progress)
    failed = tricks_that_gave_up(facts["tricks"])
    script = script_class(experiment, dataset, load=True, failed=failed)
    if dataset.fingerprint != facts["environment"]["data_fingerprint"]:
        script.notes.append(
            "The data has changed since the run, and the script takes it as it is now."
        )
    files = script.write(out, replace)
    return ExportResult(files=[str(file) for file in files], notes=script.notes)


def _write_trace(run: Path, out: Path, progress: Progress) -> list[str]:
    table = read_contents(run).tables.get("trace")
    if table is None:
        raise InputError(f"{run} holds no trace. Train with the profiler trick on.")
    out.write_bytes(table["gzip"][0].tobytes())
    return []


def _write_csv(run: Path, out: Path, progress: Progress) -> list[str]:
    """A row for each step, and a column for each metric."""
    curves = {}
    for name, table in sorted(read_contents(run).under("metrics").items()):
        curves[name] = dict(zip(table["step"].tolist(), table["value"].tolist(), strict=True))
    rows: list[list[object]] = [["step", *curves]]
    for step in sorted(set().union(*curves.values())):
        rows.append([step, *(curve.get(step) for curve in curves.values())])
    save_table(out, rows, latex=False)
    return []


def _write_parameters(run: Path, out: Path, progress: Progress) -> list[str]:
    table = read_contents(run).tables.get(PARAMETERS)
    if table is None:
        raise InputError(f"{run} holds no probes of its weights. Train with histograms on.")
    save_table(out, parameter_rows(table), latex=False)
    return []


def _write_tensorboard(run: Path, out: Path, progress: Progress) -> list[str]:
    if reason := why_tensorboard_is_unavailable():
        raise InputError(reason)
    contents = read_contents(run)
    with closing(TensorBoardWriter(out)) as board:
        for name, table in contents.tables.items():
            board.add(Rows(name, table.columns()))
        try:
            trained = TrainedModel.load(run)
            model, example = trained.model, trained.made_up_inputs(2, torch.Generator())
            if isinstance(example, InputGroup):
                model = WithPlainInputs(model, example)
            with warnings.catch_warnings(action="ignore"):
                board.writer.add_graph(model, tensors_of(example))
        except OSError:
            raise
        except Exception as error:  # Tracing runs the model's own code.
            return [f"The model's graph is left out: {first_line(error)}"]
    return []


def _write_report(run: Path, out: Path, progress: Progress, data: Sequence[Path]) -> list[str]:
    from workbench_core.backend.export.report import html_report  # It imports matplotlib.

    notes = []
    evaluation: Evaluation | None = None
    try:
        trained = TrainedModel.of(run, _contents_with_data(run, data, progress))
        evaluation = evaluate(trained, dataset_of(trained.experiment, progress), "val", progress)
    except TrickbenchError as error:
        if data and error.key == DATA_KEY:
            raise
        notes.append(f"The evaluation is left out: {error}")
    out.write_text(html_report(run, evaluation, notes), "utf-8", "backslashreplace")
    return notes


_WRITERS: dict[str, Callable[[Path, Path, Progress], list[str]]] = {
    "trace": _write_trace,
    "csv": _write_csv,
    "parameters": _write_parameters,
    "tensorboard": _write_tensorboard,
}
"""The formats that are made from the records. Each writer returns notes for the user."""
