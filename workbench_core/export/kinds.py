"""Exports a run in any of the kinds that `trickbench export` offers."""

from pathlib import Path
from typing import Any

from workbench_core.data.corpus import open_corpus
from workbench_core.data.listing import Progress
from workbench_core.errors import InputError
from workbench_core.experiment.files import experiment_of
from workbench_core.export.models import export_model
from workbench_core.export.script import Script
from workbench_core.export.trained import Trained
from workbench_core.store.outputs import creating
from workbench_core.store.run import read_contents


def export(
    run: Path, kind: str, out: Path, progress: Progress, replace: bool = False
) -> dict[str, Any]:
    """The `files` written, and `notes` on them."""
    progress(f"Exporting to {kind}", 0, 0)
    if kind == "script":
        facts = read_contents(run).facts
        experiment = experiment_of(facts, pinned=True)
        corpus = open_corpus(experiment.data, experiment.seed, progress)
        script = Script(experiment, corpus, load=True)
        if corpus.fingerprint != facts["environment"]["data_fingerprint"]:
            script.notes.append(
                "The data has changed since the run, and the script takes it as it is now."
            )
        return {"files": list(map(str, script.write(out, replace))), "notes": script.notes}
    if kind == "trace":
        if (table := read_contents(run).tables.get("trace")) is None:
            raise InputError(f"{run} holds no trace. Train with the profiler trick on.")
        with creating(out, replace) as draft:
            draft.write_bytes(table["gzip"][0].tobytes())
        return {"files": [str(out)], "notes": []}
    return {"files": [str(out)], "notes": [export_model(Trained.load(run), kind, out, replace)]}
