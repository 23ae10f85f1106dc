"""Copies the run's curves, histograms and images to TensorBoard as they come."""

from collections.abc import Sequence
from pathlib import Path

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.board import Board, board_obstacle
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class Tensorboard(Trick[declared.Tensorboard]):
    def unsupported_reason(self) -> str | None:
        return board_obstacle()

    def code(self) -> Code:
        folder = "" if self.options.folder == "auto" else repr(self.options.folder)
        return {
            "setup": f"writer = SummaryWriter({folder})",
            "after_step": 'writer.add_scalar("train/loss", losses[-1], step)',
            "after_validation": (
                "for name, value in scores.items():\n"
                '    writer.add_scalar(f"val/{name}", value, step)'
            ),
            "end": "writer.close()",
        }

    def apply(self) -> None:
        run, folder = self.sink.path.absolute(), self.options.folder
        self._folder = (
            run.with_suffix(".tensorboard") if folder == "auto" else Path(folder) / run.stem
        )
        self._board: Board | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._board is None and self.train_state.ranks.is_main:
            self._board = Board(self._folder, step)
            self._board.points = self.count("points", 0)
            self.sink.listeners.append(self._board.add)

    def gather_evidence(self) -> None:
        if self._board is not None:
            self.prove(self._board.points, folder=str(self._folder), points=self._board.points)

    def close(self) -> None:
        if self._board is not None:
            self.sink.listeners.remove(self._board.add)
            self._board.close()
