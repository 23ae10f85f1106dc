"""Keeps the user's code in a run's facts: at its start, as more is imported, and on resuming."""

from collections.abc import Callable
from pathlib import Path

from workbench_core.backend.engine.recorder import Recorder
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.own_code import importer
from workbench_core.spec.experiment.own_code.copies import original_of, text_of
from workbench_core.spec.experiment.own_code.record import EarlierCode, code_facts
from workbench_core.spec.experiment.records import Fact
from workbench_core.store.code_changes import compare
from workbench_core.store.places import Facts


def take_current_code(facts: Facts, experiment: Experiment, recorder: Recorder, step: int) -> None:
    """A run that goes on with edited files stores those from now on, and keeps the earlier text."""
    texts = facts.get("files", {})
    changes = compare(texts)
    if not changes:
        return
    recorder.warn(f"{changes.describe()} From step {step}, the run uses the current files.")
    earlier: EarlierCode = {"until_step": step, "files": texts}
    if "git" in facts:
        earlier["git"] = facts.pop("git")
    facts["earlier_code"] = [*facts.get("earlier_code", []), earlier]
    kept = {
        Path(file): user_code.read_source(Path(file))
        for file in texts
        if file not in changes.missing
    }
    facts.update(code_facts(kept | user_code.sources_of(experiment.python_files())))


def late_imports(facts: Facts, experiment: Experiment) -> Callable[[], list[Fact]]:
    """A function that gives a new `files` fact whenever the user's code has imported more."""
    files = experiment.python_files()
    texts = dict(facts.get("files", {}))
    imports_seen = 0

    def new_facts() -> list[Fact]:
        nonlocal imports_seen
        if imports_seen == importer.count_imports():
            return []
        imports_seen = importer.count_imports()
        stored = len(texts)
        for file in files:
            for path, source in importer.sources_imported_with(file).items():
                texts.setdefault(str(original_of(path)), text_of(source))
        return [Fact("files", dict(texts))] if len(texts) > stored else []

    return new_facts
