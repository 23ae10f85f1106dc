"""TensorBoard logging."""

from collections.abc import Sequence
from pathlib import Path

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.tensorboard_writer import (
    TensorBoardWriter,
    why_tensorboard_is_unavailable,
)
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class Tensorboard(Trick[trick_options.Tensorboard]):
    """Copies the run's curves, histograms and images to TensorBoard as they are recorded."""

    def unsupported_reason(self) -> str | None:
        return why_tensorboard_is_unavailable()

    def code(self) -> Code:
        folder = "" if self.options.folder == "auto" else repr(self.options.folder)
        return {
            "setup": Snippet(
                f"writer = SummaryWriter({folder})",
                imports=("from torch.utils.tensorboard import SummaryWriter",),
            ),
            "after_step": Snippet('writer.add_scalar("train/loss", losses[-1], step)'),
            "after_validation": Snippet(
                "for name, value in scores.items():\n"
                '    writer.add_scalar(f"val/{name}", value, step)'
            ),
            "end": Snippet("writer.close()"),
        }

    def short_code(self) -> ShortCode:
        logging = Snippet('writer.add_scalar("train/loss", loss.item(), step)')
        return ShortCode(self.code() | {"after_step": logging})

    def apply(self) -> None:
        run_file = self.sink.path.absolute()
        if self.options.folder == "auto":
            self._folder = run_file.with_suffix(".tensorboard")
        else:
            self._folder = Path(self.options.folder) / run_file.stem
        self._board: TensorBoardWriter | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._board is None and self.train_state.ranks.is_main:
            self._board = TensorBoardWriter(self._folder, step)
            self._board.points = self.count_so_far("points")
            self.sink.listeners.append(self._board.add)

    def gather_evidence(self) -> None:
        if self._board is not None:
            points = self._board.points
            self.prove(points > 0, folder=str(self._folder), points=points)

    def close(self) -> None:
        if self._board is not None:
            self.sink.listeners.remove(self._board.add)
            self._board.close()
