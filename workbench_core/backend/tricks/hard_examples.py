"""Hard example mining. `loss_ranking` keeps the losses and makes each round's order."""

from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.grouping import grouped_code
from workbench_core.backend.data.order import round_at
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.backend.tricks.loss_ranking import LossRanking, from_all_ranks, plain_losses
from workbench_core.errors import InputError
from workbench_core.spec.catalog import data_trick_options
from workbench_core.spec.catalog.snippets import Snippet

_DRAWING = """\
begin = [0, *ends][(step - 1) % len(ends)]
number = round_at(epoch, begin, len(data.train), ranking.rounds_per_epoch)
if step == 1 or number != ranking.round:
    ranking.start_round(number)
    drawn = {order}
samples = drawn[begin : begin + len(samples)]
losses_of_step = []"""
_SHORT_SETUP = """\
plain = train_loader
sample_losses = torch.full((len(plain.dataset),), torch.inf, device=device)"""
_SHORT_EPOCH = """\
if epoch == 0:
    order = torch.tensor(list(plain.sampler))
else:
    limit = sample_losses.sort().values[int({easy_share} * len(sample_losses))]
    chances = torch.where(sample_losses < limit, {easy_rate}, 1.0).cpu()
    order = torch.multinomial(chances, len(plain.sampler), replacement=True)
drawn_batches = iter(order.split(plain.batch_size))
train_loader = DataLoader(
    plain.dataset,
    plain.batch_size,
    sampler=order.tolist(),
    num_workers=plain.num_workers,
    collate_fn=plain.collate_fn,
    drop_last=plain.drop_last,
)"""
_SHORT_RECORD = """\
drawn, measured = next(drawn_batches), torch.cat(losses_of_step)
sample_losses[drawn[: len(measured)]] = measured[: len(drawn)]"""


class SavedLosses(TypedDict):
    """The fields of `LossRanking` that change during a run."""

    round: int
    earlier: Tensor
    in_this_round: Tensor


class HardExamples(Trick[data_trick_options.HardExamples, SavedLosses]):
    """Spends each epoch's draws mostly on the samples whose loss was highest.

    The losses come from the training steps themselves, so it takes no further pass.
    """

    def unsupported_reason(self) -> str | None:
        if self.train_state.one_batch:
            return "The one batch that is overfitted is not drawn again."
        return None

    def code(self) -> Code:
        arguments = f"data.train, {self.options.easy_share}, {self.options.easy_rate}, SEED"
        setup = Snippet(f"ranking = LossRanking({arguments})", helpers=(LossRanking,))
        own_samples = "samples"
        if self.experiment.is_distributed:
            lines = f"ranking = LossRanking({arguments}, from_all_ranks)"
            setup = Snippet(lines, helpers=(LossRanking, from_all_ranks))
            own_samples = "np.concatenate(batch_plan.shard(samples, rank))"
        order = Snippet("ranking.order(number)")
        order = grouped_code(self.task.dataset, order, "ranking.rounds_per_epoch")
        drawing = _DRAWING.format(order=order.lines)
        return {
            "setup": setup,
            "outputs": self._measuring_code(),
            "before_step": Snippet(drawing, helpers=(round_at,), includes=(order,)),
            "augmentation_round": Snippet("number"),
            "after_step": Snippet(f"ranking.record({own_samples}, torch.cat(losses_of_step))"),
        }

    def short_code(self) -> ShortCode:
        code: Code = {
            "setup": Snippet(_SHORT_SETUP),
            "epoch": Snippet(_SHORT_EPOCH.format(**self.options.to_table())),
            "before_step": Snippet("losses_of_step = []"),
            "outputs": self._measuring_code(),
            "after_step": Snippet(_SHORT_RECORD),
        }
        note = "It ranks once an epoch, by the losses of its own process, and draws independently."
        return ShortCode(code, values=("sample_losses",), note=note)

    def _measuring_code(self) -> Snippet:
        logits = "heads[0]" if self.train_state.head else self.task.script_parts().outputs
        measuring = f"losses_of_step.append(plain_losses({logits}, targets))"
        return Snippet(measuring, helpers=(plain_losses,))

    def apply(self) -> None:
        state = self.train_state
        self._ranking = LossRanking(
            self.task.dataset.train,
            self.options.easy_share,
            self.options.easy_rate,
            self.experiment.seed,
            state.ranks.gather_lists,
        )
        state.rounds_per_epoch = self._ranking.rounds_per_epoch
        state.sample_order = self._ranking.order
        state.on_outputs.append(self._measure)

    def _measure(self, batch: MicroBatch, logits: Tensor) -> None:
        if batch.size == 0:
            return
        if len(logits) != len(batch.samples):
            raise InputError(
                f"A batch of {len(batch.samples)} samples gave {len(logits)} predictions, so no "
                f"loss belongs to one sample. Switch {self.key} off.",
                self.key,
            )
        self._ranking.record(batch.samples, plain_losses(logits, batch.data["targets"]))

    def before_round(self, number: int) -> None:
        ranking = self._ranking
        if number == ranking.round:
            return
        ranking.start_round(number)
        easy = ranking.easy()
        if number < ranking.rounds_per_epoch or not easy.any():
            return
        losses = ranking.earlier[ranking.samples]
        draws = np.bincount(ranking.order(number), minlength=len(ranking.earlier))[ranking.samples]
        self.prove(
            True,
            rounds_redrawn=self.count_so_far("rounds_redrawn") + 1,
            highest_loss_of_an_easy_sample=float(losses[easy].max()),
            draws_per_epoch_if_easy=float(draws[easy].mean()),
            draws_per_epoch_if_hard=float(draws[~easy].mean()),
        )

    def finish(self) -> None:
        if not self.effective:
            self.prove(False, "It needs a second epoch, and losses that differ between samples.")

    def gather_evidence(self) -> None:
        self._ranking.read_losses()  # This precedes each checkpoint, which needs all ranks' losses.

    def state_dict(self) -> SavedLosses:
        ranking = self._ranking
        return SavedLosses(
            round=ranking.round,
            earlier=torch.tensor(ranking.earlier),
            in_this_round=torch.tensor(ranking.in_this_round),
        )

    def load_state_dict(self, state: SavedLosses) -> None:
        ranking = self._ranking
        ranking.round = state["round"]
        ranking.earlier = state["earlier"].numpy().copy()
        ranking.in_this_round = state["in_this_round"].numpy().copy()
