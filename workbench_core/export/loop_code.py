"""Writes a script's training loop, with each trick's lines in their places."""

from collections import defaultdict
from collections.abc import Iterable
from textwrap import indent

from workbench_core.catalog.places import Place
from workbench_core.experiment.experiment import Experiment
from workbench_core.tricks.base import Code
from workbench_core.tricks.optimizers import CLASSES, optimizer_arguments

_TORCHRUN = """if "RANK" not in os.environ:  # Started on its own, so it starts its ranks.
    ranks = ["--standalone", f"--nproc-per-node={RANKS}"]
    os.execv(sys.executable, [sys.executable, "-m", "torch.distributed.run", *ranks, __file__])"""
_SAVE = """name = Path(__file__).stem
torch.save({model}.state_dict(), f"{{name}}-weights.pt")
np.savetxt(f"{{name}}-losses.txt", losses)"""


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def _under(head: str, *parts: str) -> str:
    """`parts` inside the block that `head` opens, if there is a head."""
    return f"{head}\n{indent(_lines(*parts), '    ')}" if head else _lines(*parts)


class LoopWriter:
    def __init__(
        self, experiment: Experiment, codes: Iterable[Code], head: str, validates: bool
    ) -> None:
        """`head` picks the prediction from the model's output: empty, or `[0]`."""
        self._train, self._head, self._validates = experiment.train, head, validates
        self._at: dict[Place, list[str]] = defaultdict(list)
        for code in codes:
            for place, text in code.items():
                self._at[place].append(text)
        self._user_code = bool(experiment.python_files())
        self.distributed = bool(self._at["replicate"])
        self._in_parts = self.distributed or bool(self._at["micro_batches"])
        self._wrapped = self.distributed or bool(self._at["wrap"])
        self._scored = "scored" if "scored" in self.at("setup") else "model"

    def at(self, place: Place) -> str:
        return _lines(*self._at[place])

    def instead(self, place: Place, usual: str) -> str:
        return (self._at[place] or [usual])[-1]

    def code(self) -> str:
        main = _under("def main():", self._preparations(), " ", self._epochs(), " ", self._ending())
        return "\n\n\n".join(
            [
                *[self._validation()] * self._validates,
                main,
                'if __name__ == "__main__":\n    main()\n',
            ]
        )

    def _preparations(self) -> str:
        rank = " + rank" * self.distributed
        device = 'torch.device("cuda", GPUS[int(os.environ["LOCAL_RANK"])])'
        seeded = ["random.seed", "np.random.seed"] * self._user_code + ["torch.manual_seed"]
        on_gpu = self._train.device.startswith("cuda")
        arguments = {
            key: repr(value) for key, value in optimizer_arguments(self._train).items()
        } | {"lr": "LR"}
        given = [f"{key}={value}" for key, value in arguments.items()] + self._at["optimizer"]
        groups = _lines(
            "groups = []",
            _under(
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
        return _lines(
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
            "cut = Cut(BATCH_SIZE{})".format(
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
            f"optimizer = torch.optim.{kind}({trained}, {', '.join(given)})",
            "scored = model" * (self._scored == "scored" and "scored =" not in self.at("setup")),
            self.at("setup"),
            self.instead("seeds", _lines(*(f"{call}(SEED{rank})" for call in seeded))),
        )

    def _epochs(self) -> str:
        by_steps = self._train.steps != "auto"
        scoring = _lines(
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
        return _under(
            "step, losses = 0, []\n"
            f"for epoch in range({'math.ceil(STEPS / len(ends))' if by_steps else 'EPOCHS'}):",
            _under(
                "for samples in np.split(epoch_order(data.train, SEED, epoch), ends[:-1]):",
                self._step(),
                "if step == total_steps:\n    break" * by_steps,
            ),
            scoring * self._validates,
            _under("if rank == 0:" * self.distributed, report),
            self.at("stop"),
        )

    def _step(self) -> str:
        gradients = self.at("gradients")
        return _lines(
            "step += 1",
            self.at("samples"),
            self.at("before_step"),
            self.instead("zero_grad", "optimizer.zero_grad(set_to_none=False)"),
            self._passes(),
            self.at("unscale") * bool(gradients),
            gradients,
            self.instead("step", "optimizer.step()"),
            _under(self.at("updated_if"), self.at("after_update")) * bool(self._at["after_update"]),
            "losses.append(step_loss.item())",
            self.at("after_step"),
        )

    def _passes(self) -> str:
        summed = self._in_parts or bool(self._at["weight"])
        arguments = "".join(f", {each}" for each in self._at["loss_arguments"])
        loss = f"F.cross_entropy(logits, targets{arguments}" + (
            ', reduction="sum")' if summed else ")"
        )
        if self._at["loss"]:
            loss = self.at("loss") + (".sum()" if summed else ".mean()")
        forward = f"logits = {'net' if self._wrapped else 'model'}(inputs)"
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
        loading = _lines(
            f"inputs, targets = data.batch({'part' if self._in_parts else 'samples'}{epoch})",
            self.at("batch"),
        )
        ahead = ""
        if self._in_parts and ".change_batch(" in loading:  # Its draws come before dropout's.
            ahead = _under(
                "prepared = []\nfor part in micro_batches:",
                loading,
                "prepared.append((inputs, targets))",
            )
            loading = "inputs, targets = prepared.pop(0)"
        one = _lines(
            loading,
            "last = part is micro_batches[-1]" * self.distributed,
            _under(
                self.at("exchange"),
                _under(self.at("autocast"), forward, f"loss = {loss}"),
                self.instead("backward", "loss.backward()"),
            ),
        )
        weight = self.instead("weight", "weight = len(samples)") * summed
        if not self._in_parts:
            return _lines(weight, one, "step_loss = loss.detach()")
        return _lines(
            weight,
            f"micro_batches, step_loss = cut.share(samples{', rank' * self.distributed}), 0",
            ahead,
            _under(
                "for _ in micro_batches:"
                if ahead and not self.distributed
                else self.instead("micro_batches", "for part in micro_batches:"),
                one,
                "step_loss += loss.detach()",
            ),
            "distributed.all_reduce(step_loss)\nstep_loss /= world_size" * self.distributed,
        )

    def _validation(self) -> str:
        return _under(
            "def validate(model, data):",
            "device, totals = data.device, {}" if self._at["autocast"] else "totals = {}",
            "training = [layer for layer in model.modules() if layer.training]",
            "model.eval()",
            _under(
                "for samples in in_batches(data.val, BATCH_SIZE):",
                "inputs, targets = data.batch(samples)",
                _under(
                    self.instead("no_grad", "with torch.no_grad():").rstrip(":")
                    + self.at("autocast").replace("with", ",").rstrip(":")
                    + ":",
                    f"logits = model(inputs){self._head}",
                    'values = {"loss": F.cross_entropy(logits, targets, '
                    'reduction="none"), "accuracy": logits.argmax(dim=1) == targets}',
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
        saving = _under("if rank == 0:" * self.distributed, _SAVE.format(model=self._scored))
        return _lines(self.at("result"), saving, self.at("end"))
