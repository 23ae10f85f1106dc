"""The commands `trickbench suspects` and `trickbench duplicates`."""

import sys
from collections.abc import Sequence

from workbench_core.cli.arguments import (
    AsJson,
    Code,
    DataPlaces,
    ExperimentName,
    ModelDevice,
    RunFile,
    Settings,
    Trust,
    experiment_from,
)
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_cells, print_json
from workbench_core.spec.protocol import label_text
from workbench_core.spec.protocol.labels import DuplicatesRequest, SuspectsRequest
from workbench_core.store.run_code import running_code_of

_MOST_ROWS = 40
_HOW_TO_CORRECT = (
    "To exclude or relabel samples, list them in the file that data.corrections names."
)


def suspects(
    path: RunFile,
    data: DataPlaces = None,
    device: ModelDevice = "auto",
    trust: Trust = False,
    code: Code = None,
    as_json: AsJson = False,
) -> None:
    """List the samples of a run whose label is probably wrong, the likeliest first."""
    with running_code_of(path, trust=trust, code=code, data=data or ()):
        found = handle_here(SuspectsRequest(path, tuple(data or ()), device))
    if as_json:
        print_json(label_text.suspects_json(found))
        for note in found.notes:
            print(note, file=sys.stderr)
        return
    print(label_text.describe_suspects(found), *found.notes, sep="\n")
    _print_first_rows(label_text.suspects_table(found))


def duplicates(
    experiment: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List the held-out samples that have a copy in another split, even a resized one."""
    found = handle_here(DuplicatesRequest(experiment_from(experiment, settings, trust)))
    if as_json:
        print_json([pair.model_dump() for pair in found.pairs])
        return
    print(label_text.describe_duplicates(found))
    _print_first_rows(label_text.duplicates_table(found))


def _print_first_rows(table: Sequence[Sequence[object]]) -> None:
    if len(table) == 1:
        return
    print()
    print_cells(table[: _MOST_ROWS + 1])
    print()
    if len(table) > _MOST_ROWS + 1:
        print(f"Only the first {_MOST_ROWS} are shown; --json has all.")
    print(_HOW_TO_CORRECT)
