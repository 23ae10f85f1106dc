"""Names the files in `RUN.h5.live/`, which exists while a run is live or interrupted."""

from pathlib import Path

from workbench_core.store.lock import is_locked


class LiveFolder:
    def __init__(self, run: Path) -> None:
        run = run.resolve()
        self.path = run.with_name(run.name + ".live")
        self.lock = self.path / "lock"
        self.commands = self.path / "commands"
        self.draft = self.path / "draft"
        self.reserve = self.path / "reserve"

    def has_writer(self) -> bool:
        return is_locked(self.lock)

    def journal(self, session: str) -> Path:
        return self.path / f"{session}.journal"

    def checkpoint(self, session: str, step: int) -> Path:
        return self.path / f"{session}.{step}.checkpoint"

    def checkpoints(self, session: str) -> dict[int, Path]:
        found = self.path.glob(f"{session}.*.checkpoint")
        return {int(step): path for path in found if (step := path.name.split(".")[1]).isdigit()}
