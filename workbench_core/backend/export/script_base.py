"""What the exact script and the short one share: the experiment's task, models and tricks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace as replace_fields
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.script import lists_files
from workbench_core.backend.engine.hardware import choose_auto_tricks, choose_device, list_devices
from workbench_core.backend.engine.setup import needs_pairs
from workbench_core.backend.training.builders import make_models, make_task, make_train_state
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.backend.tricks.base import Trick
from workbench_core.backend.tricks.layer_changes import with_inherited_changes
from workbench_core.backend.tricks.trick_set import (
    make_trick,
    unsupported_reason,
)
from workbench_core.spec.catalog.trick_queries import has_trait, rank_options, tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.batch_plan import BatchPlan, batch_plan_of
from workbench_core.spec.experiment.experiment import Experiment


class ScriptBase(ABC):
    """An experiment as a training script that needs nothing of Trickbench."""

    def __init__(
        self,
        experiment: Experiment,
        dataset: SplitDataset,
        load: bool = False,
        failed: Mapping[str, str] | None = None,
    ) -> None:
        """`load` allows slow reading, of images and of the pretrained weights that tricks spare.

        `failed` has the tricks that the run had to do without, each with the reason.
        """
        self.notes: list[str] = []
        """What the user should know about how the script differs from the experiment."""
        self._is_for_saving = load
        experiment, _ = with_inherited_changes(experiment)
        wanted = self._available_device(experiment.train.device)
        distribution = experiment.distribution
        self._chooses_device = wanted == "auto" and not (distribution and distribution.devices)
        self._device = choose_device(wanted)
        choices = choose_auto_tricks(experiment, self._device)
        self._experiment = experiment.with_values({"train.device": str(self._device), **choices})
        for change in experiment.changes:
            self.notes.append(f"The script leaves out the change {change.describe()}.")
        self._preprocessing = Preprocessing.as_trained(dataset, experiment.tricks)
        self._task = make_task(self._experiment, self._preprocessing)
        load = load and has_trait(experiment.tricks, Trait.SPARES_PRETRAINED)
        self._models = make_models(self._task, load)
        self._train_state = make_train_state(self._task, self._models, self._device)
        self._no_singles = needs_pairs(self._experiment.train, dataset, self._train_state)
        self._held_out = self._held_out_preprocessing()
        self._prepare(failed or {})

    @abstractmethod
    def _prepare(self, failed: Mapping[str, str]) -> None:
        """Collects the code of the tricks, and notes what the script does without."""

    @abstractmethod
    def text(self, stem: str = "train") -> str:
        """The script's source. `stem` is its file's name without `.py`."""

    @abstractmethod
    def write(self, path: Path, replace: bool = False) -> list[Path]:
        """Writes the script and whatever it needs beside it. Returns their paths."""

    def _available_device(self, device: str) -> str:
        if device.startswith(("cuda:", "mps")) and device not in list_devices():
            self.notes.append(f"This machine has no {device}, so the script chooses one itself.")
            return "auto"
        return device

    def _each_trick(self) -> Iterator[Trick]:
        for name in self._experiment.tricks:
            trick = make_trick(self._experiment.catalog.get(name), self._train_state, self._task)
            trick.shape_model()  # Later tricks choose among the layers that it leaves.
            yield trick
            if trick.script_note() and not unsupported_reason(trick):
                self.notes.append(trick.script_note())

    def _held_out_preprocessing(self) -> Preprocessing | None:
        """The steps for validation images, if a trick gives them a size of their own."""
        for entry in tricks_with(Trait.RESIZES_VALIDATION, self._experiment.tricks):
            trick = make_trick(entry, self._train_state, self._task)
            if not unsupported_reason(trick):
                trick.apply()
        size = self._train_state.validation.size
        return None if size is None else self._preprocessing.held_out_at(*size)

    def _batch_plan(self) -> BatchPlan:
        options = rank_options(self._experiment.tricks)
        ranks = 1 if options is None else ranks_to_start(options, self._device)
        return replace_fields(batch_plan_of(self._experiment, ranks), no_singles=self._no_singles)

    def _data_name(self, stem: str) -> str:
        suffix = "csv" if lists_files(self._preprocessing.dataset) else "npz"
        return f"{stem}-data.{suffix}"

    def _belongs_to_script(self, data_path: Path, script_path: Path) -> bool:
        """Whether an earlier export wrote the data file for the script that is now at that path."""
        if not script_path.is_file() or str(data_path.absolute()) in self._experiment.data.sources:
            return False
        return f'with_name("{data_path.name}")'.encode() in script_path.read_bytes()
