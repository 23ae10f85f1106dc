"""Offers the caller's objects to its child processes, for as long as an API call lasts."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import nn

from workbench_core.backend.live import handover
from workbench_core.backend.live.arguments import Argument, data_argument, model_argument
from workbench_core.backend.live.code_text import changed_code
from workbench_core.backend.live.snapshot import Snapshot
from workbench_core.errors import InputError
from workbench_core.spec.experiment import live
from workbench_core.store.lock import WriterLock, is_locked

_PREFIX = "trickbench-live-"
_SECONDS_TO_LOCK = 60

snapshots: dict[str, Snapshot] = {}
"""Every live model that this process has trained, by its source."""


class Offer:
    """A private folder of pickled objects. `close` withdraws them and removes it."""

    def __init__(self) -> None:
        _remove_abandoned_folders()
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = WriterLock(self._folder / live.LOCK)
        self._lock.acquire()
        self._files: list[Path] = []
        self._replaced: dict[str, Path] = {}

    def close(self) -> None:
        for source, file in list(live.offered.items()):
            if file in self._files:
                del live.offered[source]
        live.offered.update({s: file for s, file in self._replaced.items() if file.exists()})
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)

    def add_model(self, model: object) -> str:
        """Returns the source that stands for it."""
        source = self._add(model_argument(model))
        snapshots[source] = Snapshot(model)
        return source

    def add_data(self, data: object, collate: Callable[..., Any] | None) -> tuple[str, int | None]:
        """Returns the source that stands for it, and its DataLoader's batch size if it has one."""
        argument = data_argument(data, collate)
        return self._add(argument), argument.batch_size

    def _add(self, argument: Argument) -> str:
        file, header = self._save(argument)
        self._publish(file, header)
        return header["record"]["source"]

    def _save(self, argument: Argument) -> tuple[Path, handover.Header]:
        file = self._folder / f"{len(self._files)}.pt"
        self._files.append(file)
        return file, handover.save(argument, file)

    def _publish(self, file: Path, header: handover.Header) -> None:
        source = header["record"]["source"]
        handover.write_header(file, header)
        if source in live.offered and live.offered[source] not in self._files:
            self._replaced[source] = live.offered[source]
        live.offered[source] = file

    def stand_in_model(
        self, record: live.LiveRecord, model: object, needs_weights: bool, is_checked: bool
    ) -> None:
        """Offers `model` in the place of a run's own. The worker checks its layers and weights.

        With `needs_weights`, the run has no checkpoint, so it must be the very same module.
        Without `is_checked`, its code and its layers may differ from the run's.
        """
        is_same = self._stand_in(record, model_argument(model), is_checked) == record["source"]
        if needs_weights and isinstance(model, nn.Module) and not is_same:
            raise InputError(
                "This run has no checkpoint, and model= does not have the weights that it began "
                "with. Pass the model as it was then, or start a new run."
            )

    def stand_in_remembered(self, record: live.LiveRecord, is_checked: bool) -> None:
        """Offers the run's model, if this process has trained it."""
        if snapshot := snapshots.get(record["source"]):
            self._stand_in(record, model_argument(snapshot.restore()), is_checked)

    def stand_in_data(
        self,
        record: live.LiveRecord,
        data: object,
        collate: Callable[..., Any] | None,
        is_checked: bool,
    ) -> None:
        """Offers `data` in the place of a run's own. The worker checks its fingerprint."""
        if (collate is not None) != ("collate=" in record["description"]):
            raise InputError(
                f"This run was given data={record['description']}. Pass the same again.", live.KEY
            )
        self._stand_in(record, data_argument(data, collate), is_checked)

    def _stand_in(self, record: live.LiveRecord, argument: Argument, is_checked: bool) -> str:
        """Returns the source that the object would have had in a new run."""
        file, header = self._save(argument)
        expected = record.copy()
        if not is_checked:
            expected.pop("layers", None)
        elif changed := changed_code(record, header["record"]):
            raise InputError(
                f"The code of {', '.join(changed)} has changed since this run began. Put it back "
                f"as run.live_code[{changed[0]!r}] shows it, or pass code='current' to use it as "
                "it is now."
            )
        self._publish(file, header | {"record": expected})
        return header["record"]["source"]


def _remove_abandoned_folders() -> None:
    """A caller that was killed, as by restarting a notebook, could not remove its own."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{live.LOCK}"):
        with suppress(OSError):
            if time.time() - lock.stat().st_mtime > _SECONDS_TO_LOCK and not is_locked(lock):
                shutil.rmtree(lock.parent)
