"""Reads the run that is to teach, and checks that it suits the student."""

import hashlib
import os
from pathlib import Path, PurePath

import numpy as np
from torch import nn

from workbench_core.backend.data.inputs.ids import ID_COUNT
from workbench_core.backend.data.seeding import seeded
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.text.tokenizers import restore_tokenizer
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.tricks.rebuilding import rebuild_run
from workbench_core.errors import InputError
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store.earlier_runs import read_with_stored_code

_GREY_AND_COLOUR = {1, 3}


class TeacherRun:
    """A teacher's run file. Making one runs no code, and raises `InputError` if it cannot teach."""

    def __init__(self, path: Path, student: Task, key: str) -> None:
        self.path = path
        self._student = student
        if not path.is_file():
            raise InputError(
                f"The teacher {path} is not there. Put it back, or name its place in {key}.", key
            )
        try:
            self._contents = read_with_stored_code(path)
            self._experiment = experiment_of(self._contents.facts)
            self._plan = Plan.of(self._contents.facts)
        except InputError as error:
            raise InputError(f"{path} cannot be a teacher. {error}", key) from None
        self.schema = Schema.from_plan(self._plan)
        if reason := self._wrong_run() or self._wrong_inputs():
            raise InputError(f"The teacher {path.name} {reason}. Choose another in {key}.", key)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape that the run was scored on, which is the one that its export takes."""
        return self._plan.prediction_shape

    @property
    def class_order(self) -> list[int]:
        """The teacher's output for each of the student's classes, matched by name."""
        return [self.schema.classes.index(name) for name in self._student.schema.classes]

    def load_model(self) -> nn.Module:
        """The model as the run's export has it. Its own code runs only if trusted."""
        with seeded(self._experiment.seed):  # Building draws initial weights.
            rebuilt = rebuild_run(self.path, self._contents)
        model = rebuilt.models["main"]
        for trick in rebuilt.tricks:
            model = trick.for_predicting(model)
        return model.requires_grad_(False)

    def fingerprint(self, model: nn.Module) -> str:
        """A hash of what the teacher answers by: its weights, classes and normalisation."""
        schema = self.schema
        digest = hashlib.sha256(repr((schema.shape, schema.classes, schema.scaling)).encode())
        for tensor in (*model.parameters(), *model.buffers()):
            digest.update(tensor.detach().cpu().double().numpy().tobytes())
        return digest.hexdigest()

    def validation_samples_seen(self) -> int:
        """How many of the student's validation samples the teacher is known to have trained on."""
        table, dataset = self._contents.tables.get("splits"), self._student.dataset
        if table is None:
            return 0
        columns = table.columns()
        trained = columns["split"] == SPLITS.index("train")
        if "file" in columns:
            files = [os.fsencode(dataset.store.file(index) or "") for index in dataset.val.tolist()]
            known = set(columns["file"].tolist()) - {b""}
            if not known.isdisjoint(files):
                return len(set(columns["file"][trained].tolist()).intersection(files) - {b""})
        if not self._has_same_samples(columns["sample"], columns["label"]):
            return 0
        return len(np.intersect1d(columns["sample"][trained], dataset.val))

    def _has_same_samples(self, samples: np.ndarray, labels: np.ndarray) -> bool:
        """Whether a sample's number means the same in both runs, though the data may have moved."""
        dataset = self._student.dataset
        theirs, ours = self._experiment.data.sources, dataset.options.sources
        if not dataset.targets.one_class_each:  # There are no labels to recognise it by.
            return theirs == ours
        if [PurePath(each).name for each in theirs] != [PurePath(each).name for each in ours]:
            return False
        if samples.max() >= len(dataset.labels):
            return False
        corrections = experiment_of(self._contents.facts, pinned=True).data.stored_corrections
        corrected = [row.position for row in corrections]
        agrees = dataset.corrections.source_labels[samples] == labels
        return bool((agrees | np.isin(samples, corrected)).all())

    def _wrong_run(self) -> str | None:
        status, task = self._contents.facts["status"], self._student.experiment.task
        if status == "failed":
            return "is a run that has failed"
        if status in ("running", "detached"):
            return "is still training, so its weights would change"
        if self._experiment.task != task:
            return f"was trained for the task '{self._experiment.task}', not '{task}'"
        classes = self.schema.classes
        if unknown := [name for name in self._student.schema.classes if name not in classes]:
            return (
                f"does not know the classes {list_names(unknown)}. Classes are matched by name, "
                f"and it has {list_names(classes)}"
            )
        return None

    def _wrong_inputs(self) -> str | None:
        theirs, ours = self.schema, self._student.schema
        if (theirs.input_form is None) != (ours.input_form is None):
            return (
                "and this run prepare their inputs differently: one takes a Dataset's tensors as "
                "they are, and their normalisation is unknown"
            )
        if list(self._plan.columns) != list(self._student.dataset.inputs.columns):
            return "was trained on other columns than this data has"
        if theirs.details.get(ID_COUNT) != ours.details.get(ID_COUNT):
            return "was trained on other ids than this data has"
        if self._student.takes_any_length:
            return self._wrong_tokens()
        can_be_fitted = len(theirs.shape) == len(ours.shape) == 3 and (
            theirs.shape[0] == ours.shape[0] or {theirs.shape[0], ours.shape[0]} == _GREY_AND_COLOUR
        )
        if theirs.shape != ours.shape and not can_be_fitted:
            return f"takes inputs of shape {theirs.shape}, which cannot be made from {ours.shape}"
        return None

    def _wrong_tokens(self) -> str | None:
        """The teacher gets the student's ids, so each must stand for the same token in both."""
        theirs, ours = self.schema, self._student.schema
        if _meaning_of_ids(theirs) != _meaning_of_ids(ours):
            return "has another tokenizer or vocabulary than this run"
        if theirs.shape < ours.shape:
            return f"sees at most {theirs.shape[0]} tokens, and data.context is {ours.shape[0]}"
        return None


def _meaning_of_ids(schema: Schema) -> tuple[bytes, int | None]:
    """What a run's ids stand for, wherever its tokenizer's files were."""
    tokenizer = restore_tokenizer(schema.details)
    return tokenizer.digest, tokenizer.padding_id
