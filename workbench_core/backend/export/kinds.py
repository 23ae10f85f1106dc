"""Exports a run in any of the kinds that `trickbench export` offers."""

import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.models import export_model
from workbench_core.backend.export.script import Script
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.probes.board import Board, board_obstacle
from workbench_core.errors import InputError, TrickbenchError, first_line
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import Rows
from workbench_core.spec.protocol.base import Progress
from workbench_core.store.outputs import creating
from workbench_core.store.run import read_contents
from workbench_core.store.tables import save_table


def export(
    run: Path, kind: str, out: Path, progress: Progress, replace: bool = False
) -> dict[str, Any]:
    """The `files` written, and `notes` on them."""
    progress(f"Exporting to {kind}", 0, 0)
    if kind == "script":
        return _script(run, out, progress, replace)
    if kind not in _WRITERS:
        return {
            "files": [str(out)],
            "notes": [export_model(TrainedModel.load(run), kind, out, replace)],
        }
    with creating(out, replace) as draft:
        notes = _WRITERS[kind](run, draft, progress)
    return {"files": [str(out)], "notes": notes}


def _script(run: Path, out: Path, progress: Progress, replace: bool) -> dict[str, Any]:
    facts = read_contents(run).facts
    experiment = experiment_of(facts, pinned=True)
    dataset = dataset_of(experiment, progress)
    failed = {
        name: report["evidence"]["reason"]
        for name, report in facts["tricks"].items()
        if "reason" in report["evidence"]
        and name in ("compile", "per_sample_gradients")  # They raised.
    }
    script = Script(experiment, dataset, load=True, failed=failed)
    if dataset.fingerprint != facts["environment"]["data_fingerprint"]:
        script.notes.append(
            "The data has changed since the run, and the script takes it as it is now."
        )
    return {"files": list(map(str, script.write(out, replace))), "notes": script.notes}


def _trace(run: Path, out: Path, progress: Progress) -> list[str]:
    if (table := read_contents(run).tables.get("trace")) is None:
        raise InputError(f"{run} holds no trace. Train with the profiler trick on.")
    out.write_bytes(table["gzip"][0].tobytes())
    return []


def _csv(run: Path, out: Path, progress: Progress) -> list[str]:
    tables = sorted(read_contents(run).under("metrics").items())
    columns = [
        dict(zip(table["step"].tolist(), table["value"].tolist(), strict=True))
        for _, table in tables
    ]
    rows = (
        [step, *(column.get(step) for column in columns)] for step in sorted(set().union(*columns))
    )
    save_table(out, [["step", *(name for name, _ in tables)], *rows], latex=False)
    return []


def _tensorboard(run: Path, out: Path, progress: Progress) -> list[str]:
    if unsupported_reason := board_obstacle():
        raise InputError(unsupported_reason)
    contents = read_contents(run)
    with closing(Board(out)) as board:
        for name, table in contents.tables.items():
            board.add(Rows(name, table.columns()))
        try:
            trained = TrainedModel.load(run)
            with warnings.catch_warnings(action="ignore"):
                board.writer.add_graph(trained.model, torch.zeros(2, *trained.model_shape))
        except Exception as error:  # Tracing runs the model's own code.
            return [f"The model's graph is left out: {first_line(error)}"]
    return []


def _report(run: Path, out: Path, progress: Progress) -> list[str]:
    from workbench_core.backend.export.report import report

    scores: dict[str, Any] | str
    try:
        trained = TrainedModel.load(run)
        dataset = dataset_of(trained.experiment, progress)
        scores = evaluate(trained, dataset, "val", progress)
    except TrickbenchError as error:
        scores = f"The evaluation is left out: {error}"
    out.write_text(report(run, scores), "utf-8", "backslashreplace")
    return [scores] if isinstance(scores, str) else []


_WRITERS: dict[str, Callable[[Path, Path, Progress], list[str]]] = {
    "trace": _trace,
    "csv": _csv,
    "tensorboard": _tensorboard,
    "report": _report,
}
