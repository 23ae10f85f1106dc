"""Names the files in `RUN.h5.live/`, which exists while a run is live or interrupted."""

from pathlib import Path

from workbench_core.store.lock import is_locked


class LiveFolder:
    """The paths in one run's live folder. A session is one stretch of training, new or resumed."""

    def __init__(self, run: Path) -> None:
        run = run.resolve()
        self.path = run.with_name(run.name + ".live")
        self.lock = self.path / "lock"
        self.commands = self.path / "commands"
        self.staging = self.path / "draft"
        """Where an HDF5 file is written before it is renamed into place."""
        self.reserve = self.path / "reserve"
        """Holds some disk space, which is freed to record the failure if the disk fills up."""
        self.ticket = self.path / "host.json"
        """Exists while the run is on a host. See `ticket.py`."""

    def has_writer(self) -> bool:
        return is_locked(self.lock)

    def journal(self, session: str) -> Path:
        return self.path / f"{session}.journal"

    def checkpoint(self, session: str, step: int) -> Path:
        return self.path / f"{session}.{step}.checkpoint"

    def checkpoints(self, session: str) -> dict[int, Path]:
        """The session's checkpoint files, by step."""
        files = {}
        for path in self.path.glob(f"{session}.*.checkpoint"):
            step = path.name.split(".")[1]
            if step.isdigit():
                files[int(step)] = path
        return files
