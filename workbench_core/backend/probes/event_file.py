"""TensorBoard's event file, written by the calling thread.

The usual writer hands events to a thread of its own, which dies with a traceback if the disk fills
up. Here the caller gets the `OSError`. Importing this module needs the `tensorboard` extra.
"""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import FileWriter, SummaryWriter


class _EventFile(FileWriter):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads them by name.
        path = folder / f"events.out.tfevents.{seconds}.trickbench.{nanoseconds:09}"
        self._records = RecordWriter(path.open("xb"))

    def add_event(
        self, event: Event, step: int | None = None, walltime: float | None = None
    ) -> None:
        event.wall_time = time.time() if walltime is None else walltime
        if step is not None:
            event.step = int(step)
        self._records.write(event.SerializeToString())

    def flush(self) -> None:
        self._records.flush()

    def close(self) -> None:
        self._records.close()


class DirectSummaryWriter(SummaryWriter):
    """A `SummaryWriter` without a thread. Its events reach the disk on `flush` and `close`."""

    file_writer: Any
    all_writers: Any

    def _get_file_writer(self) -> FileWriter:
        if self.file_writer is None:
            self.file_writer = _EventFile(Path(self.log_dir))
            self.all_writers = {self.log_dir: self.file_writer}
            self.file_writer.add_event(Event(file_version="brain.Event:2"))
            if self.purge_step is not None:
                restart = Event(session_log=SessionLog(status=SessionLog.START))
                self.file_writer.add_event(restart, self.purge_step)
        return self.file_writer
