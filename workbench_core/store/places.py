"""Works out where a run's data and Python files may be, now that they or the run have moved.

A run names them by absolute paths, and its `location` fact says where it lay itself at the time.
Nothing here reads the data: `backend/engine/moved_data.py` checks each place by its fingerprint.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, product, takewhile
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, TypeVar, cast

from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_queries import run_options
from workbench_core.spec.experiment.experiment import Experiment, format_toml
from workbench_core.spec.experiment.files import experiment_of, parse_toml
from workbench_core.spec.experiment.host_paths import is_on_host
from workbench_core.spec.experiment.model_folders import split_folder
from workbench_core.spec.experiment.own_code.choices import choice_for
from workbench_core.spec.experiment.own_code.copies import original_of, write_copy
from workbench_core.spec.experiment.own_code.references import absolute
from workbench_core.spec.experiment.watched import refuse_watched
from workbench_core.spec.protocol.facts import RunLocation
from workbench_core.store.code_changes import CodeChanges, compare, has_text, without_data_files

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
        refuse_watched(facts)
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
        self._code_choice = choice_for(run)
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

    def facts(self, data_moves: Moves | None = None, reads_data: bool = False) -> Facts:
        """The run's facts with today's paths, for work that loads its code.

        The data has its likeliest place by default. Python files that have changed are refused,
        unless the user has chosen between them and the stored copy.
        """
        if not self._code_choice and (changes := self.code_changes(reads_data)):
            raise changes.refusal()
        return self._with_chosen_code(self._moved_facts(data_moves))

    def code_changes(self, reads_data: bool = True) -> CodeChanges:
        """How the run's Python files, wherever they now are, differ from its copy of them."""
        if not self._named_code:
            return CodeChanges()
        moves = self._all_moves(None)
        texts: Mapping[str, str] = {
            moves.get(file, file): text for file, text in self._texts.items()
        }
        if not reads_data:
            others = _strings_in([value for key, value in self._table.items() if key != "data"])
            texts = without_data_files(
                texts,
                [moves.get(file, file) for file in self._named_code if file in self.sources],
                [
                    moves.get(file, file)
                    for file in map(_without_name, others)
                    if file in self._texts
                ],
            )
        return compare(texts)

    def experiment(self) -> Experiment:
        """The experiment with the likeliest paths, which name the Python files that would run."""
        return experiment_of(self._with_chosen_code(self._moved_facts(None)))

    @cached_property
    def _named_code(self) -> list[str]:
        """The stored files that the experiment names. The others are what those import."""
        named = set(map(_without_name, _strings_in(self._table)))
        return [file for file in self._texts if file in named]

    def _moved_facts(self, data_moves: Moves | None) -> Facts:
        return with_moves(self._facts, self._all_moves(data_moves))

    def _with_chosen_code(self, facts: Facts) -> Facts:
        if self._code_choice == "stored" and self._named_code:
            return with_moves(facts, write_copy(facts["files"]))
        return facts

    def _all_moves(self, data_moves: Moves | None) -> dict[str, str]:
        if data_moves is None:
            data_moves = next(iter(self.data_moves()), {})
        moves = {**self._other_moves(), **data_moves}
        for file in self._texts:
            if self._named_code and file not in self._named_code:
                moves[file] = self._imported_file(file, moves)
        return {old: new for old, new in moves.items() if old != new}

    def _imported_file(self, file: str, moves: Moves) -> str:
        """An imported file has moved with the nearest named one, since that one imports it."""
        named = max(self._named_code, key=lambda each: _count_shared(file, _parts(each)))
        if named not in moves:
            return file
        place = _relative_place(file, _parts(named)[:-1], Path(moves[named]).parent)
        # One that lies outside the project, as an editable install does, may well have stayed.
        return file if _exists(file) and not _exists(place) else place

    def _other_moves(self) -> dict[str, str]:
        """Where the models' files, the plugins, the weights, a teacher and the corrections are."""
        moves = {}
        for file in self._named_code:
            if file not in self.sources:
                moves[file] = self._python_file(file) or file
        models = (self._table.get("model", {}), *self._table.get("models", {}).values())
        for model in models:
            if parts := split_folder(model.get("source", "")):
                prefix, folder = parts
                if not _exists(folder):
                    moves[model["source"]] = prefix + (self._moved_along(folder) or folder)
        named_files = [model.get("pretrained") for model in models]
        named_files += [self._table["data"].get(key) for key in ("corrections", "tokenizer")]
        for trick, option in run_options():
            if isinstance(options := self._table.get("tricks", {}).get(trick), dict):
                named_files.append(options.get(option))
        for named in named_files:
            if isinstance(named, str) and _is_absolute(named) and not _exists(named):
                moves[named] = self._moved_along(named) or named
        return {old: new for old, new in moves.items() if old != new}

    def _likely_places(self, source: str) -> list[str]:
        if source in self._texts:  # A user's Dataset. Only one is offered, as it must be trusted.
            file = self._python_file(source)
            if file is None and self._code_choice != "current":
                file = source  # The run stores it, so it is code that has changed, not lost data.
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
        return bool(has_text(Path(place), self._texts[file]))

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
        folder = _parts(self._recorded_folder)
        place = _relative_place(path, folder, self._folder)
        return place if _count_shared(path, folder) and _exists(place) else None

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


def with_original_code(facts: Facts) -> Facts:
    """The facts as a run keeps them: a stored copy's paths are those of the user's files again."""
    moves = {file: str(original_of(Path(file))) for file in facts.get("files", {})}
    return with_moves(facts, {old: new for old, new in moves.items() if old != new})


def with_moves(facts: Facts, moves: Moves) -> Facts:
    """The facts with new paths for what the experiment names, and for its Python files."""
    if not moves:
        return facts
    plan = facts["plan"]
    return facts | {
        "experiment": format_toml(with_paths_moved(parse_toml(facts["experiment"]), moves)),
        "plan": plan | {"choices": with_paths_moved(plan["choices"], moves)},
        "files": {moves.get(file, file): text for file, text in facts.get("files", {}).items()},
    }


def _count_shared(path: str, names: tuple[str, ...]) -> int:
    """How many of the `names` the path begins with."""
    return sum(takewhile(bool, map(str.__eq__, _parts(path), names)))


def _relative_place(path: str, old_folder: tuple[str, ...], new_folder: Path) -> str:
    """The place that lies to `new_folder` as `path` did to the folder with those names."""
    shared = _count_shared(path, old_folder)
    upwards = [".."] * (len(old_folder) - shared)
    return os.path.normpath(new_folder.joinpath(*upwards, *_parts(path)[shared:]))


def _strings_in(tree: object) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict | list):
        for value in tree.values() if isinstance(tree, dict) else tree:
            yield from _strings_in(value)


def _without_name(source: str) -> str:
    """The file of `file.py:Name`, and any other source as it is."""
    reference = _REFERENCE.fullmatch(source)
    return reference[1] if reference else source


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or _ON_WINDOWS.match(path) is not None or is_on_host(path)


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


def with_paths_moved(tree: Tree, moves: Moves) -> Tree:
    """A copy of nested tables and lists in which each moved path is replaced."""
    moved: object = tree
    if isinstance(tree, dict):
        moved = {key: with_paths_moved(value, moves) for key, value in tree.items()}
    elif isinstance(tree, list):
        moved = [with_paths_moved(each, moves) for each in tree]
    elif isinstance(tree, str) and (path := _without_name(tree)) in moves:
        moved = moves[path] + tree.removeprefix(path)
    return cast(Tree, moved)
