"""Works out where a run's data and Python files may be, now that they or the run have moved.

A run names them by absolute paths, and its `location` fact says where it lay itself at the time.
Nothing here reads the data: `backend/engine/moved_data.py` checks each place by its fingerprint.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product, takewhile
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, TypeVar, cast

from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment, format_toml
from workbench_core.spec.experiment.files import experiment_of, parse_toml
from workbench_core.spec.experiment.user_code import absolute
from workbench_core.spec.protocol.facts import RunLocation

DATA_KEY = "data"
"""The key of the errors that naming the data's place would mend."""
_FOLDERS_ABOVE = 3
"""How many folders above its own are searched for what a run has lost."""
_MOST_TRIED = 12
_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_REFERENCE = re.compile(r"(.*\.py)(:\w*)", re.DOTALL)

Facts = dict[str, Any]
Moves = Mapping[str, str]
"""New paths, by the paths that the run recorded."""
Tree = TypeVar("Tree")


def location_of(run: Path) -> RunLocation:
    return {"folder": os.path.abspath(run.parent)}  # noqa: PTH100 - as the experiment's paths are


class Places:
    """The places where one run's files may be. `data` are those that the user has named."""

    def __init__(self, facts: Facts, run: Path, data: Sequence[Path] = ()) -> None:
        self._facts = facts
        location: RunLocation = facts.get("location", {})
        self._recorded_folder = location.get("folder")
        self._folder = Path(location.get("branched_in") or location_of(run)["folder"])
        self._run = run
        self._table = parse_toml(facts["experiment"])
        self._named = [Path(absolute(_without_name(str(path)), None, DATA_KEY)) for path in data]
        listed = self._table["data"]["source"]
        sources = map(_without_name, [listed] if isinstance(listed, str) else listed)
        self.sources = list(dict.fromkeys(filter(_is_absolute, sources)))
        """The recorded paths of the data. Bundled data and downloads have none."""
        self._texts: Mapping[str, str] = facts.get("files", {})
        self._candidates = {source: self._likely_places(source) for source in self.sources}
        if self._named:
            self._take_named()

    @property
    def missing(self) -> list[str]:
        """The sources that are nowhere to be found."""
        return [source for source, places in self._candidates.items() if not places]

    def data_moves(self) -> list[Moves]:
        """Each way in which the data may have moved, the likeliest first. Empty if it is lost."""
        combinations = product(*self._candidates.values())
        distinct = (each for each in combinations if len(set(each)) == len(each))
        return [
            {old: new for old, new in zip(self.sources, places, strict=True) if old != new}
            for places in islice(distinct, _MOST_TRIED)
        ]

    def facts(self, data_moves: Moves | None = None) -> Facts:
        """The run's facts with today's paths. The data has its likeliest place by default."""
        if data_moves is None:
            data_moves = next(iter(self.data_moves()), {})
        moves = {**self._other_moves(), **data_moves}
        if not moves:
            return self._facts
        plan = self._facts["plan"]
        return self._facts | {
            "experiment": format_toml(_moved(self._table, moves)),
            "plan": plan | {"choices": _moved(plan["choices"], moves)},
            "files": {moves.get(file, file): text for file, text in self._texts.items()},
        }

    def experiment(self) -> Experiment:
        """The experiment with the likeliest paths, which name the Python files that would run."""
        return experiment_of(self.facts())

    def _other_moves(self) -> dict[str, str]:
        """Where the models' files, the plugins and the pretrained weights are."""
        moves = {}
        for file in self._texts:
            if file not in self.sources:
                moves[file] = self._python_file(file) or file
        for model in (self._table.get("model", {}), *self._table.get("models", {}).values()):
            weights = model.get("pretrained")
            if isinstance(weights, str) and _is_absolute(weights) and not _exists(weights):
                moves[weights] = self._moved_along(weights) or weights
        return {old: new for old, new in moves.items() if old != new}

    def _likely_places(self, source: str) -> list[str]:
        if source in self._texts:  # A user's Dataset. Only one is offered, as it must be trusted.
            file = self._python_file(source)
            return [file] if file else []
        places = self._known_places(source)
        if not places or self._recorded_folder is None:
            places += self._nearby(source)
        return _distinct(places)

    def _python_file(self, file: str) -> str | None:
        """A file that is merely nearby must have the run's own text, and the run's owner."""
        known = self._known_places(file)
        for place in known:
            if self._has_text_of(file, place):
                return place
        if known:
            return known[-1]
        for place in self._nearby(file):
            if self._has_text_of(file, place) and _owner(Path(place)) == _owner(self._run):
                return place
        return None

    def _has_text_of(self, file: str, place: str) -> bool:
        with suppress(OSError):
            return Path(place).read_bytes().decode("utf-8", "replace") == self._texts[file]
        return False

    def _known_places(self, path: str) -> list[str]:
        """Of a project that was copied, the copy comes first: the original may go any day."""
        along = self._moved_along(path)
        if not _exists(path):
            return [along] if along else []
        return [path] if along is None or Path(along).samefile(path) else [along, path]

    def _moved_along(self, path: str) -> str | None:
        """The place that lies to the run's folder as `path` did, if there is anything there."""
        if self._recorded_folder is None:
            return None
        parts, folder = _parts(path), _parts(self._recorded_folder)
        shared = sum(takewhile(bool, map(str.__eq__, parts, folder)))
        upwards = [".."] * (len(folder) - shared)
        place = os.path.normpath(self._folder.joinpath(*upwards, *parts[shared:]))
        return place if shared and _exists(place) else None

    def _nearby(self, path: str) -> list[str]:
        folders = (self._folder, *self._folder.parents[:_FOLDERS_ABOVE])
        return [place for folder in folders for place in _below(folder, path)]

    def _take_named(self) -> None:
        """A named place is a source itself, or a folder in which sources lie as they used to."""
        if not self.sources:
            raise InputError(
                "This run's data is bundled or downloaded, so it has no place. Leave out --data."
            )
        for path in self._named:
            if not _exists(str(path)):
                raise InputError(f"{path} does not exist. Check the data's place.", DATA_KEY)
        in_order = self.sources if len(self._named) == len(self.sources) else self.missing
        paired = dict(zip(in_order, map(str, self._named), strict=False))
        if len(in_order) != len(self._named):
            paired = {}
        used = set()
        for source in self.sources:
            same_name = [str(each) for each in self._named if each.name == _parts(source)[-1]]
            inside = {each: list(_below(each, source)) for each in self._named}
            places = [*same_name, *(place for found in inside.values() for place in found)]
            if source in paired:
                places.append(paired[source])
            used |= {*map(Path, places), *(each for each, found in inside.items() if found)}
            if places:
                self._candidates[source] = _distinct(places)[: 1 if source in self._texts else None]
        if not used.issuperset(self._named):
            raise InputError(
                f"This run reads {', '.join(self.sources)}. Give --data once for each, in that "
                "order.",
                DATA_KEY,
            )


def _without_name(source: str) -> str:
    """The file of `file.py:Name`, and any other source as it is."""
    reference = _REFERENCE.fullmatch(source)
    return reference[1] if reference else source


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or _ON_WINDOWS.match(path) is not None


def _parts(path: str) -> tuple[str, ...]:
    """The run may have been made on another system."""
    return (PureWindowsPath(path) if _ON_WINDOWS.match(path) else PurePath(path)).parts


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - it does not raise in a folder that is closed to us


def _owner(path: Path) -> int | None:
    return path.stat().st_uid if _exists(str(path)) else None


def _below(folder: Path, path: str) -> Iterator[str]:
    """What lies in `folder` under the last names of `path`, with the most names first."""
    parts = _parts(path)
    for start in range(1, len(parts)):
        if _exists(place := str(folder.joinpath(*parts[start:]))):
            yield place


def _distinct(places: list[str]) -> list[str]:
    """Leaves out the places that only lead to an earlier one by a link."""
    by_target: dict[str, str] = {}
    for place in places:
        by_target.setdefault(os.path.realpath(place), place)
    return list(by_target.values())


def _moved(tree: Tree, moves: Moves) -> Tree:
    """A copy of nested tables and lists in which each moved path is replaced."""
    moved: object = tree
    if isinstance(tree, dict):
        moved = {key: _moved(value, moves) for key, value in tree.items()}
    elif isinstance(tree, list):
        moved = [_moved(each, moves) for each in tree]
    elif isinstance(tree, str) and (path := _without_name(tree)) in moves:
        moved = moves[path] + tree.removeprefix(path)
    return cast(Tree, moved)
