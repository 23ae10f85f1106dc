"""Writes an experiment as one plain PyTorch script, with only the tricks that are on.

The task, the tricks, the data and the models each supply snippets. The templates in `templates/`
put those in their places, and `assembly` adds whatever they have declared that they need.
"""

from collections.abc import Mapping
from dataclasses import replace as replace_fields
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.script import data_script, lists_files, write_samples
from workbench_core.backend.engine.builders import make_models, make_task, make_train_state
from workbench_core.backend.engine.hardware import choose_device, device_of_rank, list_devices
from workbench_core.backend.engine.setup import needs_pairs
from workbench_core.backend.engine.trick_set import make_trick, unsupported_reason
from workbench_core.backend.export.assembly import assemble, names_needed_by
from workbench_core.backend.export.loop_code import TrainingLoop, reason_to_leave_out
from workbench_core.backend.export.model_code import models_code
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait, rank_options
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.batch_plan import batch_plan_of
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.outputs import creating

_DOCSTRING = """Trains {what} in plain PyTorch.

Run it with {launchers}. It reads DATA, which lies beside it, and
writes the weights and each step's loss to the current folder.
"""
_USUAL_IMPORTS = ("from pathlib import Path", "import numpy as np", "import torch")


class Script:
    """An experiment as a training script that needs nothing of Trickbench."""

    def __init__(
        self,
        experiment: Experiment,
        dataset: SplitDataset,
        load: bool = False,
        failed: Mapping[str, str] | None = None,
    ) -> None:
        """`load` allows pretrained weights to be read, if a trick must know which layers they fill.

        `failed` has the tricks that the run had to do without, each with the reason.
        """
        self.notes: list[str] = []
        """What the user should know about how the script differs from the experiment."""
        wanted = self._available_device(experiment.train.device)
        distribution = experiment.distribution
        self._chooses_device = wanted == "auto" and not (distribution and distribution.devices)
        self._device = choose_device(wanted)
        self._experiment = experiment.with_values({"train.device": str(self._device)})
        for change in experiment.changes:
            self.notes.append(f"The script leaves out the change {change.describe()}.")
        self._preprocessing = Preprocessing.as_trained(dataset)
        self._task = make_task(self._experiment, self._preprocessing)
        load = load and has_trait(experiment.tricks, Trait.SPARES_PRETRAINED)
        self._models = make_models(self._task, load)
        self._train_state = make_train_state(self._task, self._models, self._device)
        self._no_singles = needs_pairs(self._experiment.train, dataset, self._train_state)
        self._tricks = self._trick_lines(failed or {})

    def text(self, stem: str = "train") -> str:
        """The script's source. `stem` is its file's name without `.py`."""
        loop = self._loop()
        preamble = self._preamble(stem)
        training = loop.code()
        layout = self._tricks.at("layout")
        data = render("data", data=data_script(self._preprocessing), layout=layout)
        reserved = {"DATA", "Data", *names_needed_by([preamble, data, training])}
        models = models_code(self._task, self._models, reserved)
        launchers = "python or with torchrun" if loop.distributed else "python"
        docstring = _DOCSTRING.format(what=loop.task.about, launchers=launchers)
        sections = {"The model": models, "The data": data, "Training": training}
        return assemble(docstring, preamble, sections)

    def write(self, path: Path, replace: bool = False) -> list[Path]:
        """Writes the script and, beside it, its data. Returns the two paths."""
        data_path = path.with_name(self._data_name(path.stem))
        # The user agreed only to replace the script, so any other file must be that script's own.
        replace_data = replace and self._belongs_to_script(data_path, path)
        with creating(path, replace) as new_script, creating(data_path, replace_data) as new_data:
            new_script.write_text(self.text(path.stem), "utf-8")
            with new_data.open("wb") as file:
                self.notes += write_samples(self._preprocessing, file)
        return [path, data_path]

    def _available_device(self, device: str) -> str:
        if device.startswith(("cuda:", "mps")) and device not in list_devices():
            self.notes.append(f"This machine has no {device}, so the script chooses one itself.")
            return "auto"
        return device

    def _trick_lines(self, failed: Mapping[str, str]) -> TrickLines:
        """The code of the tricks that the script can hold. Each of the others gets a note."""
        codes = []
        for name in self._experiment.tricks:
            trick = make_trick(self._experiment.catalog.get(name), self._train_state, self._task)
            trick.shape_model()  # Later tricks choose among the layers that it leaves.
            reason = failed.get(name) or unsupported_reason(trick)
            if not reason:
                code = trick.code()
                reason = reason_to_leave_out(code, self._task.script_parts())
            if reason:
                self.notes.append(f"The trick '{name}' is left out. {reason}")
            else:
                codes.append(code)
        return TrickLines(codes)

    def _loop(self) -> TrainingLoop:
        experiment = self._experiment
        options = rank_options(experiment.tricks)
        ranks = 1
        gpus = []
        if options is not None:
            ranks = ranks_to_start(options, self._device)
            if self._device.type == "cuda":
                gpus = [device_of_rank(experiment, rank).index for rank in range(ranks)]
        plan = batch_plan_of(experiment, ranks)
        return TrainingLoop(
            experiment=experiment,
            task=self._task.script_parts(),
            tricks=self._tricks,
            batch_plan=replace_fields(plan, no_singles=self._no_singles),
            gpus=gpus,
            chooses_device=self._chooses_device,
            head=self._train_state.head,
            has_validation_split=len(self._preprocessing.dataset.val) > 0,
        )

    def _preamble(self, stem: str) -> Snippet:
        """The imports and constants that every script has."""
        train = self._experiment.train
        dataset = self._preprocessing.dataset
        constants: dict[str, object] = {
            "SEED": self._experiment.seed,
            "BATCH_SIZE": train.batch_size,
            "LR": train.lr,
        }
        # These two say what the model's outputs mean, so they are there even if nothing reads them.
        if dataset.classes:
            constants["CLASSES"] = dataset.classes
        if dataset.details:
            constants["DETAILS"] = dataset.details
        line = f"DATA = Path(__file__).with_name({self._data_name(stem)!r})"
        return Snippet(line, imports=_USUAL_IMPORTS, constants=constants)

    def _data_name(self, stem: str) -> str:
        suffix = "csv" if lists_files(self._preprocessing.dataset) else "npz"
        return f"{stem}-data.{suffix}"

    def _belongs_to_script(self, data_path: Path, script_path: Path) -> bool:
        """Whether an earlier export wrote the data file for the script that is now at that path."""
        if not script_path.is_file() or str(data_path.absolute()) in self._experiment.data.sources:
            return False
        return f'with_name("{data_path.name}")'.encode() in script_path.read_bytes()
