"""Puts what an experiment names on a host: its code, its weight files and its data."""

import os
import posixpath
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import (
    Answer,
    Ask,
    CodePlaces,
    Done,
    Folder,
    Folders,
    Locate,
    PutCode,
    Seal,
)
from workbench_core.client.hosts.paths import HomePaths
from workbench_core.client.hosts.transfer import Parcel, mirrored, short_hash, upload
from workbench_core.client.service import Service
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.corrections import read_corrections
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.host_paths import ON_HOST, is_on_host
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.experiment.model_folders import files_in
from workbench_core.spec.experiment.own_code.copies import original_of, text_of
from workbench_core.spec.experiment.own_code.modules import is_library
from workbench_core.spec.protocol.base import ReplyT, Request
from workbench_core.spec.protocol.hosts import DataToCopy, DataToCopyRequest
from workbench_core.spec.protocol.messages import ServiceJob
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.places import with_paths_moved

_NAME_ITS_PLACE = f"name its place there, as in data.source = '{ON_HOST}/data/images'"

Listings = dict[str, set[Path]]
"""Remembers which files outside its sources some data needs, since finding out takes seconds."""


@dataclass
class Moves:
    """How paths change between the two machines."""

    to_host: dict[str, str] = field(default_factory=dict)
    """For the paths that an experiment names."""
    to_home: dict[str, str] = field(default_factory=dict)
    """For all the paths that come back. A folder stands for everything in it."""

    def add(self, at_home: str, on_host: str) -> None:
        self.to_host[at_home] = on_host
        self.to_home[on_host] = at_home


def ask_host(connection: Connection, request: Request[ReplyT], moves: Moves) -> ReplyT:
    """Asks the host's service. The request and the reply have the laptop's paths."""
    # The dumped form is changed, since an `Experiment` would look for the host's paths here.
    fields = with_paths_moved(request.dump(), moves.to_host)
    home = HomePaths(moves.to_home)
    try:
        job = ServiceJob(name=type(request).__name__, fields=fields)
        return request.load_reply(home.in_tree(connection.call(Ask(job=job), Answer).answer))
    except TrickbenchError as error:
        raise home.in_error(error) from None


class Stager:
    """Stages experiments on one host."""

    def __init__(self, connection: Connection, listings: Listings | None = None) -> None:
        self._connection = connection
        self._listings = {} if listings is None else listings

    def stage(self, experiment: Experiment, further_code: Iterable[Path] = ()) -> Moves:
        """Copies what the host lacks. `further_code` is what a run has imported before."""
        if live_sources(experiment):
            raise InputError(
                "Live objects stay in this Python process, so they cannot train on a host. Put "
                "the model and the data in a Python file, and name them as file.py:Name."
            )
        texts = _trusted_code(experiment, further_code)
        moves = Moves()
        home = self._connection.call(Locate(), Folders).home
        for source in filter(is_on_host, experiment.data.sources):
            path = source.removeprefix(ON_HOST).removeprefix("~/")
            moves.add(source, posixpath.normpath(posixpath.join(home, path)))
        if texts:
            self._stage_code(texts, moves)
        for model in experiment.models.values():
            # A file that is gone is left to the host, since a resumed run does not need it.
            if isinstance(model.weights, Path) and model.weights.exists():
                self._stage_weights(model.weights, moves)
            if model.folder is not None and files_in(model.folder):
                self._stage_model_folder(str(model.source), model.folder, moves)
        for run in filter(Path.exists, experiment.earlier_runs()):
            self._stage_weights(run, moves)
        if corrections := experiment.data.corrections_file:
            self._stage_corrections(corrections, moves)
        if (tokenizer := experiment.data.tokenizer_path) and tokenizer.exists():
            self._stage_tokenizer(tokenizer, moves)
        self._stage_data(experiment, moves)
        return moves

    def _stage_tokenizer(self, path: Path, moves: Moves) -> None:
        """It may be the model's own folder, or the run that the weights come from."""
        if str(path) in moves.to_host:
            return
        if path.is_file():
            self._stage_weights(path, moves)
        elif unsealed := self._copy([path], Parcel.of(files_in(path)), "the tokenizer", moves):
            self._connection.call(Seal(folder=unsealed), Done)

    def _stage_corrections(self, file: Path, moves: Moves) -> None:
        read_corrections(file)  # A list that is missing or malformed is refused before it travels.
        if unsealed := self._copy([file], Parcel.of([file]), "the corrections", moves):
            self._connection.call(Seal(folder=unsealed), Done)

    def _stage_code(self, texts: dict[Path, str], moves: Moves) -> None:
        """The host keeps code as it does a run's stored copy, and imports it in the same way."""
        originals = {file: str(original_of(file)) for file in texts}
        call = PutCode(texts={originals[file]: text for file, text in texts.items()})
        places = self._connection.call(call, CodePlaces)
        for file, original in originals.items():
            moves.to_host[str(file)] = places.copies[original]
            moves.to_home[places.copies[original]] = original
            moves.to_home[places.originals[original]] = original

    def _stage_weights(self, weights: Path, moves: Moves) -> None:
        """The newest weights of a run that has not ended lie in its live folder."""
        checkpoints = list(LiveFolder(weights).path.glob("*.checkpoint"))
        file = weights.resolve() if checkpoints else weights
        parcel = Parcel.of([file]).with_files(checkpoints)
        if unsealed := self._copy([file], parcel, "the weights", moves):
            self._connection.call(Seal(folder=unsealed), Done)
        moves.add(str(weights), moves.to_host[str(file)])

    def _stage_model_folder(self, source: str, folder: Path, moves: Moves) -> None:
        if unsealed := self._copy([folder], Parcel.of(files_in(folder)), "the model", moves):
            self._connection.call(Seal(folder=unsealed), Done)
        moves.add(source, source.removesuffix(str(folder)) + moves.to_host[str(folder)])

    def _stage_data(self, experiment: Experiment, moves: Moves) -> None:
        sources = experiment.data.sources
        roots = [Path(source) for source in sources if _is_local_data(source)]
        if not roots:
            return
        for root in roots:
            if not root.exists():
                raise InputError(
                    f"The data source {root} does not exist on this machine. If it lies on "
                    f"{self._connection.host}, {_NAME_ITS_PLACE}.",
                    "data.source",
                )
        if len(roots) == len(sources):
            self._stage_readable_data(experiment, roots, moves)
        elif unsealed := self._copy(roots, Parcel.of(roots), "the data", moves):
            # This machine cannot read the data as a whole, so there is nothing to compare with.
            self._connection.call(Seal(folder=unsealed), Done)

    def _stage_readable_data(self, experiment: Experiment, roots: list[Path], moves: Moves) -> None:
        """Reads the data here first, since a source may name files that lie outside it."""
        sources = Parcel.of(roots)
        key = repr((experiment.task, experiment.data, sources.fingerprint()))
        outside = self._listings.get(key)
        if outside is not None and all(file.is_file() for file in outside):
            is_there = not self._copy(roots, sources.with_files(outside), "the data", moves)
            if is_there:
                return
        # Whether a split can be halved depends on the seed, and the files do not.
        request = DataToCopyRequest(experiment.with_values({"seed": 0, "data.hold_back": False}))
        self._connection.progress("Reading the data", 0, 0)
        with closing(Service()) as service:
            listing = service.ask(request, self._connection.progress, self._connection.cancelled)
        files = {Path(os.path.normpath(file)) for file in listing.files}
        outside = self._listings[key] = files.difference(sources.files.values())
        if unsealed := self._copy(roots, sources.with_files(outside), "the data", moves):
            self._check_copy(request, listing, moves)
            self._connection.call(Seal(folder=unsealed), Done)

    def _check_copy(self, request: DataToCopyRequest, listing: DataToCopy, moves: Moves) -> None:
        """A host that cannot find some of the samples would skip them, and train on the rest."""
        host = self._connection.host
        self._connection.progress(f"Checking the data on {host}", 0, 0)
        advice = (
            "If its files name each other by absolute paths, make those relative. Or put the "
            f"data on {host} yourself, and {_NAME_ITS_PLACE}."
        )
        try:
            there = ask_host(self._connection, request, moves)
        except InputError as error:
            raise InputError(f"{error} {advice}", error.key) from None
        if there.fingerprint != listing.fingerprint:
            raise InputError(
                f"{host} reads other samples from its copy of the data than this machine does. "
                f"{advice}",
                "data.source",
            )

    def _copy(self, roots: list[Path], parcel: Parcel, what: str, moves: Moves) -> Folder | None:
        """Returns the folder on the host if it is still to be sealed."""
        # Copies of the same roots start alike, so the host can share their unchanged files.
        key = short_hash(list(map(str, roots))) + parcel.fingerprint()
        folder = Folder(kind="copy", key=key)
        holdings = upload(self._connection, parcel, folder, what)
        for anchor in {file.anchor for file in parcel.files.values()}:
            moves.to_home[posixpath.join(holdings.path, mirrored(Path(anchor)), "")] = anchor
        for root in roots:
            moves.add(str(root), posixpath.join(holdings.path, mirrored(root)))
        return None if holdings.sealed else folder


def _trusted_code(experiment: Experiment, further_code: Iterable[Path]) -> dict[Path, str]:
    """The user's files that the experiment may import. Raises unless all are trusted."""
    named = experiment.python_files()
    for file in user_code.untrusted(code_to_trust(experiment)):
        raise user_code.refusal(user_code.untrusted_parts(file)[0])
    own = [file for file in named if not is_library(file)]
    files = [*own, *(each for file in own for each in user_code.neighbours(file))]
    files += [file for file in further_code if file.is_file()]
    return {file: text_of(user_code.read_source(file)) for file in files}


def _is_local_data(source: str) -> bool:
    """Bundled data and downloads have no path, and a user's Dataset travels as code."""
    return Path(source).is_absolute() and user_code.split_reference(source) is None
