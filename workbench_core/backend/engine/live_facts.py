"""What a new run records of its live objects: their code, but never the objects themselves."""

from pathlib import Path

from workbench_core.backend.live.handover import header_of
from workbench_core.backend.models.providers.live_model import layers_built
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.experiment.own_code.modules import is_file, is_library
from workbench_core.spec.experiment.own_code.record import code_facts, git_state


def live_facts(experiment: Experiment) -> dict[str, object]:
    """The facts `live`, `files` and `git`, once the models are built. Empty for other runs."""
    records: dict[str, live.LiveRecord] = {}
    files: list[Path] = []
    for name, source in live_sources(experiment).items():
        header = header_of(source)
        records[name] = header["record"]
        if source in layers_built:
            records[name]["layers"] = layers_built[source]
        files += map(Path, filter(None, [header["script"], *header["record"]["files"]]))
    if not records:
        return {}
    own_files = [file.absolute() for file in files if is_file(file) and not is_library(file)]
    sources = {file: user_code.read_source(file) for file in own_files}
    facts = code_facts(sources | user_code.sources_of(experiment.python_files()))
    if not own_files and (git := git_state([Path.cwd() / "notebook"])):
        facts["git"] = git  # A notebook names no file, but it runs in its own folder.
    return {**facts, "live": records}
