"""Writes a script's training loop, with each trick's lines in their places."""

import re
from collections import defaultdict
from collections.abc import Iterable
from textwrap import indent

from workbench_core.backend.optim.factory import CLASSES, optimizer_arguments
from workbench_core.backend.tasks.base import ScriptParts
from workbench_core.backend.tricks.base import Code
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.experiment.experiment import Experiment

_TORCHRUN = """if "RANK" not in os.environ:  # Started on its own, so it starts its ranks.
    ranks = ["--standalone", f"--nproc-per-node={RANKS}"]
    os.execv(sys.executable, [sys.executable, "-m", "torch.distributed.run", *ranks, __file__])"""
_SAVE = """name = Path(__file__).stem
torch.save({model}.state_dict(), f"{{name}}-weights.pt")
np.savetxt(f"{{name}}-losses.txt", losses)"""


def joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def under(head: str, *parts: str) -> str:
    """`parts` inside the block that `head` opens, if there is a head."""
    return f"{head}\n{indent(joined(*parts), '    ')}" if head else joined(*parts)


class LoopWriter:
    def __init__(
        self,
        experiment: Experiment,
        codes: Iterable[Code],
        script_parts: ScriptParts,
        head: str,
        validates: bool,
    ) -> None:
        """`head` picks the prediction from the model's output: empty, or `[0]`."""
        self._train, self._head, self._validates = experiment.train, head, validates
        self._wording = script_parts
        self._at: dict[Place, list[str]] = defaultdict(list)
        for code in codes:
            for place, text in code.items():
                self._at[place].append(text)
        self._user_code = bool(experiment.python_files())
        self.distributed = bool(self._at["replicate"])
        self._in_parts = self.distributed or bool(self._at["micro_batches"])
        self._wrapped = self.distributed or bool(self._at["wrap"])
        self._scored = "scored" if "scored" in self.at("setup") else "model"

    @classmethod
    def refusal(cls, code: Code, script_parts: ScriptParts) -> str | None:
        """Why the loop has no room for a trick with those lines."""
        for name in re.findall(r'scores\["(\w+)"\]', "".join(code.values())):
            if name not in script_parts.scores:
                return f"The script's validation does not work out {name}."
        return None

    def at(self, place: Place) -> str:
        return joined(*self._at[place])

    def instead(self, place: Place, usual: str) -> str:
        return (self._at[place] or [usual])[-1]

    def code(self) -> str:
        main = under("def main():", self._preparations(), " ", self._epochs(), " ", self._ending())
        parts = [self._validation()] if self._validates else []
        code = "\n\n\n".join([*parts, main, 'if __name__ == "__main__":\n    main()\n'])
        return re.sub(r"\blogits\b", self._wording.outputs, code)

    def _preparations(self) -> str:
        rank = " + rank" * self.distributed
        device = 'torch.device("cuda", GPUS[int(os.environ["LOCAL_RANK"])])'
        seeded = ["random.seed", "np.random.seed"] * self._user_code + ["torch.manual_seed"]
        on_gpu = self._train.device.startswith("cuda")
        arguments = {
            key: repr(value) for key, value in optimizer_arguments(self._train).items()
        } | {"lr": "LR"}
        given = [f"{key}={value}" for key, value in arguments.items()] + self._at["optimizer"]
        groups = joined(
            "groups = []",
            under(
                "for name, parameter in model.named_parameters():"
                if "name" in self.at("groups")
                else "for parameter in model.parameters():",
                'group = {"params": [parameter]}',
                self.at("groups"),
                "groups.append(group)",
            ),
        )
        trained = "groups" if self._at["groups"] else "model.parameters()"
        kind = CLASSES[self._train.optimizer].__name__
        return joined(
            _TORCHRUN * self.distributed,
            'os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")' * on_gpu,
            f"device = {device}"
            if on_gpu and self.distributed
            else f"device = torch.device({self._train.device!r})",
            "torch.cuda.set_device(device)" * on_gpu,
            "torch.backends.cudnn.allow_tf32 = False"
            * (on_gpu and "allow_tf32" not in self.at("start")),
            f"torch.set_num_threads({self._train.threads})  # The count decides the last bits."
            * (self._train.threads != "auto"),
            self.at("start"),
            "data = Data(device)",
            "cut = BatchPlan(BATCH_SIZE{})".format(
                ", MICRO_BATCHES" * bool(self._at["micro_batches"])
                + ", ranks=world_size" * self.distributed
                + ", no_singles=NO_SINGLES"
            ),
            "ends = cut.step_ends(len(data.train))",
            "total_steps = " + ("EPOCHS * len(ends)" if self._train.steps == "auto" else "STEPS"),
            "first_samples = epoch_order(data.train, SEED, 0)[: ends[0]]"
            * bool(self._at["samples"]),
            " ",
            "model = make_model().to(device)",
            self.at("model"),
            "net = model" * (self._wrapped and "(model," not in self.at("wrap")),
            self.at("wrap"),
            self.at("replicate"),
            groups * bool(self._at["groups"]),
            self._optimizers(f"torch.optim.{kind}({{}}, {', '.join(given)})", trained),
            "scored = model" * (self._scored == "scored" and "scored =" not in self.at("setup")),
            self.at("setup"),
            self.instead("seeds", joined(*(f"{call}(SEED{rank})" for call in seeded))),
        )

    def _optimizers(self, making: str, trained: str) -> str:
        return f"optimizer = {making.replace('{}', trained, 1)}"

    def _epochs(self) -> str:
        by_steps = self._train.steps != "auto"
        scoring = joined(
            f"scores = validate({self._scored}, data)",
            "distributed.broadcast_object_list(shared := [scores])\nscores = shared[0]  # Rank 0's."
            * self.distributed,
            self.at("after_validation"),
        )
        report = (
            'print(f"Step {step} of {total_steps}: loss {losses[-1]:.4f}"' + ", scores)"
            if self._validates
            else 'print(f"Step {step} of {total_steps}: loss {losses[-1]:.4f}")'
        )
        return under(
            "step, losses = 0, []\n"
            f"for epoch in range({'math.ceil(STEPS / len(ends))' if by_steps else 'EPOCHS'}):",
            under(
                "for samples in np.split(epoch_order(data.train, SEED, epoch), ends[:-1]):",
                self._step(),
                "if step == total_steps:\n    break" * by_steps,
            ),
            scoring * self._validates,
            under("if rank == 0:" * self.distributed, report),
            self.at("stop"),
        )

    def _step(self) -> str:
        gradients = self.at("gradients")
        return joined(
            "step += 1",
            self.at("samples"),
            self.at("before_step"),
            self.instead("zero_grad", "optimizer.zero_grad(set_to_none=False)"),
            self._passes(),
            self.at("unscale") * bool(gradients),
            gradients,
            self.instead("step", "optimizer.step()"),
            under(self.at("updated_if"), self.at("after_update")) * bool(self._at["after_update"]),
            "losses.append(step_loss.item())",
            self.at("after_step"),
        )

    def _passes(self) -> str:
        summed = self._in_parts or bool(self._at["weight"])
        arguments = "".join(f", {each}" for each in self._at["loss_arguments"])
        loss = (self._wording.summed if summed else self._wording.loss).format(arguments)
        if self._at["loss"]:
            loss = self.at("loss") + (".sum()" if summed else ".mean()")
        forward = "logits = " + self._wording.forward.format("net" if self._wrapped else "model")
        if self._head:
            forward, loss = (
                forward.replace("logits", "heads"),
                f"sum({loss} for logits in heads) / len(heads)",
            )
        if summed:
            loss += (
                " / (weight / world_size)  # DDP takes the ranks' mean."
                if self.distributed
                else " / weight"
            )
        epoch = "" if self._at["samples"] else ", epoch"
        loading = joined(
            f"inputs, targets = data.batch({'part' if self._in_parts else 'samples'}{epoch})",
            self.at("batch"),
        )
        ahead = ""
        if self._in_parts and ".change_batch(" in loading:  # Its draws come before dropout's.
            ahead = under(
                "prepared = []\nfor part in micro_batches:",
                loading,
                "prepared.append((inputs, targets))",
            )
            loading = "inputs, targets = prepared.pop(0)"
        one = joined(
            loading,
            "last = part is micro_batches[-1]" * self.distributed,
            under(
                self.at("exchange"),
                under(self.at("autocast"), forward, f"loss = {loss}"),
                self.instead("backward", "loss.backward()"),
            ),
        )
        usual = "len(samples)" if self._at["loss"] else self._wording.weight
        usual += "  # Of the whole step, not of one micro-batch." * self._in_parts
        weight = self.instead("weight", f"weight = {usual}").replace("{epoch}", epoch) * summed
        if not self._in_parts:
            return joined(weight, one, "step_loss = loss.detach()")
        return joined(
            weight,
            f"micro_batches, step_loss = cut.shard(samples{', rank' * self.distributed}), 0",
            ahead,
            under(
                "for _ in micro_batches:"
                if ahead and not self.distributed
                else self.instead("micro_batches", "for part in micro_batches:"),
                one,
                "step_loss += loss.detach()",
            ),
            "distributed.all_reduce(step_loss)\nstep_loss /= world_size" * self.distributed,
        )

    def _validation(self) -> str:
        values = ", ".join(f'"{name}": {each}' for name, each in self._wording.scores.items())
        return under(
            "def validate(model, data):",
            "device, totals = data.device, {}" if self._at["autocast"] else "totals = {}",
            "training = [layer for layer in model.modules() if layer.training]",
            "model.eval()",
            under(
                "for samples in in_batches(data.val, BATCH_SIZE):",
                "inputs, targets = data.batch(samples)",
                under(
                    self.instead("no_grad", "with torch.no_grad():").rstrip(":")
                    + self.at("autocast").replace("with", ",").rstrip(":")
                    + ":",
                    f"logits = {self._wording.forward.format('model')}{self._head}"
                    * ("logits" in values),
                    f"values = {{{values}}}",
                    self.at("metrics"),
                ),
                "for name, each in values.items():\n"
                "    totals[name] = totals.get(name, 0) + each.sum().item()",
            ),
            "for layer in training:  # Not model.train(), which would wake frozen "
            "layers.\n    layer.training = True",
            "return {name: total / len(data.val) for name, total in totals.items()}",
        )

    def _ending(self) -> str:
        saving = under("if rank == 0:" * self.distributed, _SAVE.format(model=self._scored))
        return joined(self.at("result"), saving, self.at("end"))
