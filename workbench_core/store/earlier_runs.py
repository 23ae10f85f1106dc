"""The earlier runs whose models an experiment uses, such as a teacher, and their code.

Such a model is always built from the code that its run stores, so the one file is all it needs.
"""

from contextlib import suppress
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.own_code.choices import choosing
from workbench_core.store.contents import RunContents
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents


def read_with_stored_code(run: Path) -> RunContents:
    """The run's contents, whose facts name the stored copies of its Python files."""
    contents = read_contents(run)
    with choosing(run, "stored"):
        contents.facts = Places(contents.facts, run).facts()
    return contents


def code_of_earlier_runs(experiment: Experiment) -> list[Path]:
    """The Python files that run when the models of those runs are built."""
    files: list[Path] = []
    for run in experiment.earlier_runs():
        with suppress(InputError):  # The trick that names the run says what is wrong with it.
            earlier = experiment_of(read_with_stored_code(run).facts)
            files += map(Path, earlier.plugins)
            files += [file for model in earlier.models.values() for file in model.python_files()]
    return files


def code_to_trust(experiment: Experiment) -> list[Path]:
    """All the Python files of the user's that training the experiment runs."""
    return list(dict.fromkeys([*experiment.python_files(), *code_of_earlier_runs(experiment)]))


def trust_code_of(experiment: Experiment) -> None:
    """Trust that code. A missing file is left to whatever loads it, which can say more."""
    user_code.trust(file for file in code_to_trust(experiment) if file.is_file())
