"""How the service read the document's data, and the edits that correct its guesses."""

import re

from PySide6.QtCore import QObject, Signal

from app.state.analysis import Analysis
from app.state.column_uses import COLUMN_OPTIONS, TEXT, USES, ColumnUse, TableColumns
from app.state.document import Document
from app.state.model_use import takes_text
from app.state.own_data import values_for_task
from app.state.service import ServiceClient
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog.sources import missing_downloads
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.data_options import SPECIFIC_OPTIONS, DataOptions
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.model import MODEL_FOR_IDS, MODEL_FOR_ROWS
from workbench_core.spec.experiment.short_runs import LongerRun, longer_run
from workbench_core.spec.protocol.data import ColumnNamesRequest, DataSummary, DataSummaryRequest
from workbench_core.spec.protocol.encodings import (
    EncodingPreview,
    EncodingPreviews,
    PreviewEncodings,
)
from workbench_core.spec.protocol.models import ModelReport
from workbench_core.spec.protocol.reading import TaskGuessRequest

CORRECTIONS = tuple(dict.fromkeys((*SPECIFIC_OPTIONS, "group_by")))
"""The options that say how one kind of data is read. They are offered only where they apply."""
_SHAPE_OPTIONS = ("image_size", "resize", "channels", "tokenizer", "context")
"""These corrections say what the model takes, so they also hold for other data."""
_WITHOUT_IMAGES = {"data.image_size": "auto", "data.augment": [], "tricks.channels_last": False}
"""Removes the settings that only images have a use for."""


def _what_is_read(experiment: Experiment) -> object:
    """A reading is out of date once this changes."""
    return experiment.data, experiment.seed, experiment.task


class DataReading(QObject):
    """Has the data listed after each edit. A reply about earlier settings is never kept."""

    changed = Signal()
    offers_changed = Signal()
    """The data is the same, but another model or length of run may suit it now."""
    progressed = Signal(str, object, object)
    """What the service is doing, how much of it is done, and the total."""
    answered = Signal()
    """The service has stopped working on the listing."""

    def __init__(self, document: Document, service: ServiceClient, analysis: Analysis) -> None:
        super().__init__(document)
        self.summary: DataSummary | None = None
        """None while the data is being read, and if it was refused."""
        self.refusal: TrickbenchError | None = None
        self.other_task: str | None = None
        """The task that the data looks like, if that is not the experiment's."""
        self.encodings: list[EncodingPreview] = []
        """The file's text in each encoding that fits it, if it was refused for its encoding."""
        self._document = document
        self._service = service
        self._analysis = analysis
        self._experiment = document.experiment
        self._asked_about: object = None
        self._model_has_faults = False
        self._awaits_download = False
        # These outlast an edit and a refusal, so that a wrong correction can be corrected in turn.
        self.last_summary: DataSummary | None = None
        self._column_names: list[str] = []
        self._options_named: set[str] = set()
        document.changed.connect(self._on_edit)
        analysis.settled.connect(self.refresh)
        analysis.shapes_inferred.connect(self._on_shapes)

    def refresh(self, afresh: bool = False) -> None:
        """With `afresh`, the source is listed again even if that was done a moment ago."""
        self._asked_about = _what_is_read(self._experiment)
        request = DataSummaryRequest(self._experiment, afresh)
        self._service.ask(request, self._on_summary, self.progressed.emit)

    @property
    def missing_downloads(self) -> str:
        """What must be downloaded before the data can be read. Empty if nothing."""
        return missing_downloads(self._experiment.data.sources)

    def download(self) -> None:
        """Fetch it. If that fails, nothing tries again until the user asks."""
        request = DataSummaryRequest(self._experiment)
        self._service.ask(request, self._on_download, self.progressed.emit, may_download=True)

    def retry_if_downloaded(self) -> None:
        """Ask again for all that was refused, if a run has downloaded the data since."""
        if self._awaits_download and not self.missing_downloads:
            self._analysis.refresh()

    @property
    def columns(self) -> TableColumns:
        readings = self.last_summary.reading.columns if self.last_summary else []
        reads_texts = TEXT.option in self.options
        return TableColumns(self._column_names, readings, self._experiment.data, reads_texts)

    @property
    def uses(self) -> list[ColumnUse]:
        """The uses that a column can be given. A reader of sentences, for one, knows few."""
        if TEXT.option in self.options:
            # Until the table has been read, only the options that its refusal names are known.
            named = {"label_column", "ignore_columns", *self.options}
            return [TEXT, *(use for use in USES if use.option in named)]
        if self.last_summary is None or "label_column" in self.options:
            return list(USES)
        return [use for use in USES if use.option in self.options]

    @property
    def options(self) -> set[str]:
        """The options that apply to this source, or that a refusal of it has named."""
        applying = self.last_summary.reading.options if self.last_summary else []
        return {*applying, *self._options_named}

    @property
    def corrected(self) -> list[str]:
        """The corrections that are not at their defaults."""
        data, specs = self._experiment.data, DataOptions.specs()
        return [name for name in CORRECTIONS if getattr(data, name) != specs[name].default]

    @property
    def other_model(self) -> str | None:
        """A model for rows, ids or signals, if the data has those and the model cannot cope."""
        suited = self._model_unless_images(self._experiment.task)
        if suited is None:
            return None
        model = self._experiment.models["main"]
        lacks_embedding = suited == MODEL_FOR_IDS and not model.may_take_ids
        needs_another = self._model_has_faults or lacks_embedding
        return suited if needs_another and model.source != suited else None

    def _model_unless_images(self, task: str) -> str | None:
        """The bundled model for data that is known not to be images, if the task has one."""
        if self.summary is None or len(self.summary.input_shape) > 2:
            return None
        if MODEL_FOR_ROWS not in TASKS.get(task).models.get("main", ()):
            return None
        return MODEL_FOR_IDS if self._experiment.data.array_kind == "ids" else MODEL_FOR_ROWS

    @property
    def longer_run(self) -> LongerRun | None:
        """Other settings, if the data is so small that a run would take too few steps."""
        if self.summary is None:
            return None
        return longer_run(self._experiment, self.summary.samples["train"])

    # Corrections. Each is one edit, which can be undone.

    def use_column(self, name: str, use: ColumnUse) -> None:
        self._document.edit(self.columns.values_for(name, use), "change of a column's use")

    def use_encoding(self, encoding: str) -> None:
        self._document.edit({"data.encoding": encoding}, "change of encoding")

    def switch_task(self) -> None:
        if self.other_task is None:
            return
        values = values_for_task(self._experiment, self.other_task)
        if model := self._model_unless_images(self.other_task):
            values |= {"model.source": model, **_WITHOUT_IMAGES}
        if takes_text(self.other_task):
            values |= _WITHOUT_IMAGES
        self._document.edit(values, "change of task")

    def switch_model(self) -> None:
        self._document.edit(
            {"model.source": self.other_model, **_WITHOUT_IMAGES}, "change of model"
        )

    def lengthen_run(self) -> None:
        if self.longer_run is not None:
            self._document.edit(self.longer_run.values, "longer run")

    def forget_corrections(self) -> None:
        self._reset(self.corrected)

    def forget_earlier_data(self) -> list[str]:
        """Remove the corrections that were made for another source, and return their names."""
        names = [name for name in self.corrected if name not in _SHAPE_OPTIONS]
        self._reset(names)
        return names

    def _reset(self, names: list[str]) -> None:
        specs = DataOptions.specs()
        defaults = {f"data.{name}": specs[name].default for name in names}
        self._document.edit(defaults, "removing the corrections")

    # Following the document and the service.

    @property
    def _reply_is_current(self) -> bool:
        return self._asked_about == _what_is_read(self._experiment)

    def _on_edit(self) -> None:
        before, self._experiment = self._experiment, self._document.experiment
        if _what_is_read(before) == _what_is_read(self._experiment):
            self.offers_changed.emit()
            return
        self._asked_about = None
        self.summary = self.refusal = self.other_task = None
        self.encodings = []
        has_new_source = before.data.source != self._experiment.data.source
        if has_new_source or before.task != self._experiment.task:
            self.last_summary = None
            self._column_names = []
            self._options_named = set()
        self.changed.emit()

    def _on_summary(self, reply: DataSummary | TrickbenchError) -> None:
        self.answered.emit()
        self._awaits_download = bool(self.missing_downloads)
        if not self._reply_is_current:
            return
        if isinstance(reply, TrickbenchError):
            self._take_refusal(reply)
            return
        self.summary = self.last_summary = reply
        self.refusal = None
        self.encodings = []
        self._column_names = [column.name for column in reply.reading.columns]
        self._options_named = set()
        self._on_task_guess(reply.reading.task)

    def _on_download(self, reply: DataSummary | TrickbenchError) -> None:
        self.answered.emit()
        if not self.missing_downloads:
            self._analysis.refresh()
        elif isinstance(reply, TrickbenchError):
            self._take_refusal(reply)

    def _take_refusal(self, refusal: TrickbenchError) -> None:
        self.summary, self.refusal = None, refusal
        self._options_named |= set(re.findall(r"\bdata\.(\w+)", f"{refusal.key} {refusal}"))
        self.changed.emit()
        if isinstance(refusal, Cancelled):
            return
        self._document.fault_found.emit(refusal)
        if refusal.key == "data.encoding":
            self._service.ask(PreviewEncodings(self._experiment), self._on_encodings)
            return
        if self._options_named.intersection(COLUMN_OPTIONS):
            self._service.ask(ColumnNamesRequest(self._experiment), self._on_column_names)
        self._service.ask(TaskGuessRequest(self._experiment), self._on_task_guess)

    # The refusal already says what is wrong, so an error in reply to these is not shown as well.

    def _on_task_guess(self, reply: str | TrickbenchError | None) -> None:
        if self._reply_is_current and not isinstance(reply, TrickbenchError):
            self.other_task = None if reply == self._experiment.task else reply
            self.changed.emit()

    def _on_column_names(self, reply: list[str] | TrickbenchError) -> None:
        if self._reply_is_current and not isinstance(reply, TrickbenchError):
            self._column_names = reply
            self.changed.emit()

    def _on_encodings(self, reply: EncodingPreviews | TrickbenchError) -> None:
        if self._reply_is_current and not isinstance(reply, TrickbenchError):
            self.encodings = reply.previews
            self.changed.emit()

    def _on_shapes(self, reply: dict[str, ModelReport] | TrickbenchError) -> None:
        has_faults = isinstance(reply, TrickbenchError) or any(
            report.faults for report in reply.values()
        )
        if has_faults != self._model_has_faults:
            self._model_has_faults = has_faults
            self.offers_changed.emit()
