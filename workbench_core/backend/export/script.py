"""Writes an experiment as one plain PyTorch script, with only the tricks that are on.

The task, the tricks, the data and the models each supply snippets. The templates in `templates/`
put those in their places, and `assembly` adds whatever they have declared that they need.
"""

from collections.abc import Mapping
from pathlib import Path

from workbench_core.backend.data.script import data_script, validation_script, write_samples
from workbench_core.backend.engine.hardware import device_of_rank
from workbench_core.backend.export.assembly import assemble, names_needed_by
from workbench_core.backend.export.evaluated_code import with_evaluated_model
from workbench_core.backend.export.loop_code import TrainingLoop, reason_to_leave_out
from workbench_core.backend.export.model_code import models_code
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.script_base import ScriptBase
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.tricks.trick_set import unsupported_reason
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.store.outputs import creating

_DOCSTRING = """Trains {what} in plain PyTorch.

Run it with {launchers}. It reads DATA, which lies beside it, and
writes the weights and each step's loss to the current folder.
"""
_USUAL_IMPORTS = ("from pathlib import Path", "import numpy as np", "import torch")


class Script(ScriptBase):
    """The exact script, which repeats the run's losses."""

    def _prepare(self, failed: Mapping[str, str]) -> None:
        self._tricks = self._trick_lines(failed)

    def text(self, stem: str = "train") -> str:
        loop = self._loop()
        preamble = self._preamble(stem)
        training = loop.code()
        layout = self._tricks.at("layout")
        data = render("data", name="Data", data=data_script(self._preprocessing), layout=layout)
        if self._held_out is not None:
            pieces = validation_script(self._held_out)
            subclass = render("data", name="ValidationData(Data)", data=pieces, layout=layout)
            data = Snippet(f"{data.lines}\n\n\n{subclass.lines}", includes=(data, subclass))
        reserved = {"DATA", "Data", "ValidationData", *names_needed_by([preamble, data, training])}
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
                self.notes += write_samples(self._preprocessing, file, self._held_out)
        return [path, data_path]

    def _trick_lines(self, failed: Mapping[str, str]) -> TrickLines:
        """The code of the tricks that the script can hold. Each of the others gets a note."""
        codes = []
        parts = self._task.script_parts()
        for trick in self._each_trick():
            name = trick.entry.name
            reason = failed.get(name) or unsupported_reason(trick)
            if not reason:
                code = trick.code()
                reason = reason_to_leave_out(code, parts, parts.scores)
            if reason:
                self.notes.append(f"The trick '{name}' is left out. {reason}")
            else:
                codes.append(code)
        if constructor_of(self._experiment.train).has_evaluation_weights:
            codes = with_evaluated_model(codes, self._task, short=False)
        return TrickLines(codes)

    def _loop(self) -> TrainingLoop:
        experiment = self._experiment
        plan = self._batch_plan()
        gpus = []
        if experiment.is_distributed and self._device.type == "cuda":
            gpus = [device_of_rank(experiment, rank).index for rank in range(plan.ranks)]
        return TrainingLoop(
            experiment=experiment,
            dataset=self._preprocessing.dataset,
            task=self._task.script_parts(),
            models=self._train_state.models,
            tricks=self._tricks,
            batch_plan=plan,
            gpus=gpus,
            chooses_device=self._chooses_device,
            head=self._train_state.head,
            resizes_validation=self._held_out is not None,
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
