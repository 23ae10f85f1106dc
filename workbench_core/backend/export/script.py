"""Puts an experiment together as one plain PyTorch script, with only the tricks that are on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.script import lists_files, write_samples
from workbench_core.backend.engine.builders import make_models, make_task, make_train_state
from workbench_core.backend.engine.hardware import choose_device, device_of_rank, list_devices
from workbench_core.backend.engine.setup import needs_pairs
from workbench_core.backend.engine.trick_set import make_trick, unsupported_reason
from workbench_core.backend.export.copying import definitions_for, finished, names_used
from workbench_core.backend.export.data_code import data_code
from workbench_core.backend.export.gan_code import GanLoopWriter
from workbench_core.backend.export.loop_code import LoopWriter
from workbench_core.backend.export.model_code import LOAD_CLASS, models_code
from workbench_core.backend.tasks import adversarial, detection
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.backend.tricks.plugin import Plugin
from workbench_core.spec.catalog.snippets import card_lines
from workbench_core.spec.catalog.trick_options import Accumulation, Ddp
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.outputs import creating

_ABOUT = """Trains {what} in plain PyTorch.

Run it with python{torchrun}. It reads DATA, which lies beside it, and
writes the weights and each step's loss to the current folder.
"""
_KEPT = ("CLASSES", "DETAILS")
"""Stated even where the script does not read them: they say what its outputs mean."""


class Script:
    def __init__(
        self,
        experiment: Experiment,
        dataset: SplitDataset,
        load: bool = False,
        failed: Mapping[str, str] | None = None,
    ) -> None:
        """`load` reads pretrained weights, which the trick `init` must know of.

        `failed` has the tricks that a run had to do without, each with the reason.
        """
        self.notes: list[str] = []
        if (
            experiment.train.device.startswith(("cuda:", "mps"))
            and experiment.train.device not in list_devices()
        ):
            self.notes.append(
                f"This machine has no {experiment.train.device}, so the script is for its "
                "own device."
            )
            experiment = experiment.with_values({"train.device": "auto"})
        self._device = choose_device(experiment.train.device)
        self._experiment = experiment = experiment.with_values({"train.device": str(self._device)})
        self._preprocessing = Preprocessing.as_trained(dataset)
        self.notes += [
            f"The script leaves out the change {each.describe()}." for each in experiment.changes
        ]
        self._task = task = make_task(experiment, self._preprocessing)
        self._writer = GanLoopWriter if len(task.phases()) > 1 else LoopWriter
        self._made = make_models(task, load and "init" in experiment.tricks)
        self._train_state, self._codes = make_train_state(task, self._made, self._device), []
        self._no_singles = needs_pairs(experiment.train, dataset, self._train_state)
        for name in experiment.tricks:
            trick = make_trick(experiment.catalog.get(name), self._train_state, task)
            trick.shape_model()  # The tricks after it choose among the layers that it leaves.
            reason = (failed or {}).get(name) or unsupported_reason(trick)
            if reason := reason or self._writer.refusal(self._lines(trick), task.script_parts()):
                self.notes.append(f"The trick '{name}' is left out. {reason}")
            else:
                self._codes.append(self._lines(trick))

    def _lines(self, trick: Any) -> dict[Any, str]:
        lines = card_lines(trick.code())
        if isinstance(trick, Plugin):
            lines.pop("helpers", None)
        if "[labels]" in lines.get("weight", ""):
            weight = "class_weights[data.labels[samples]].sum() or 1"
            if self._task.entry.family == "maps":
                weight = self._task.script_parts().weight
            lines["weight"] = f"weight = {weight}"
        return lines

    def text(self, stem: str = "train") -> str:
        experiment, dataset = self._experiment, self._preprocessing.dataset
        script_parts = self._task.script_parts()
        loop = self._writer(
            experiment, self._codes, script_parts, self._train_state.head, bool(len(dataset.val))
        )
        training = "\n\n\n".join(
            [*(code["helpers"] for code in self._codes if "helpers" in code), loop.code()]
        )
        training = f"{definitions_for(training, adversarial, detection)}\n\n\n{training}"
        model = models_code(self._task, self._made)
        sections = {
            "The model": model,
            "The data": data_code(self._preprocessing, loop.at("layout"), training, model),
            "Training": "\n\n\n".join(filter(None, [loop.at("constants"), training])),
        }
        body = (
            "\n\n\n".join(f"# {title}\n\n\n{code.strip()}" for title, code in sections.items())
            + "\n"
        )
        if "load_class" in (used := names_used(body)):
            body = f"{LOAD_CLASS}\n\n{body}"
        constants = [
            f"{k} = {v!r}" for k, v in self._constants().items() if k in used or (k in _KEPT and v)
        ]
        constants.append(f"DATA = Path(__file__).with_name({self._data_name(stem)!r})")
        about = _ABOUT.format(
            what=script_parts.about, torchrun=" or with torchrun" * loop.distributed
        )
        return finished(about, "\n".join(constants) + f"\n\n\n{body}")

    def write(self, path: Path, replace: bool = False) -> list[Path]:
        """The script, and its data beside it."""
        data = path.with_name(self._data_name(path.stem))
        # The user agreed to replace the script. The other file goes with it only if it was its own.
        ours = (
            replace and path.is_file() and f'with_name("{data.name}")'.encode() in path.read_bytes()
        )
        ours = ours and str(data.absolute()) not in self._experiment.data.sources
        with creating(path, replace) as script, creating(data, ours) as samples:
            script.write_text(self.text(path.stem), "utf-8")
            with samples.open("wb") as file:
                self.notes += write_samples(self._preprocessing, file)
        return [path, data]

    def _gpus(self) -> list[int]:
        """That of each rank on a machine."""
        ddp = self._experiment.tricks.get("ddp")
        count = (
            ranks_to_start(ddp, self._device)
            if isinstance(ddp, Ddp) and self._device.type == "cuda"
            else 0
        )
        return [device_of_rank(self._experiment, rank).index for rank in range(count)]

    def _data_name(self, stem: str) -> str:
        return f"{stem}-data.{'csv' if lists_files(self._preprocessing.dataset) else 'npz'}"

    def _constants(self) -> dict[str, object]:
        experiment, scaling = self._experiment, self._preprocessing.scaling
        train, ddp, accumulation = (
            experiment.train,
            *map(experiment.tricks.get, ("ddp", "accumulation")),
        )
        return {
            "SEED": experiment.seed,
            "EPOCHS": train.epochs,
            "STEPS": train.steps,
            "BATCH_SIZE": train.batch_size,
            "MICRO_BATCHES": isinstance(accumulation, Accumulation) and accumulation.steps,
            "RANKS": isinstance(ddp, Ddp) and ranks_to_start(ddp, self._device),
            "GPUS": self._gpus(),
            "LR": train.lr,
            "NO_SINGLES": self._no_singles,
            "CLASSES": self._preprocessing.dataset.classes,
            "DETAILS": self._preprocessing.dataset.details,
            "MEAN": scaling and scaling.mean.tolist(),
            "STD": scaling and scaling.std.tolist(),
        }
