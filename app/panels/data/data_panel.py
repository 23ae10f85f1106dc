"""How the data was read, with the forms that correct it."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QPushButton

from app.panels.data.column_list import ColumnList
from app.panels.data.encoding_choice import EncodingChoice
from app.panels.data.wording import describe_summary, is_tokenised
from app.state.column_uses import COLUMN_OPTIONS
from app.state.reading import CORRECTIONS
from app.state.workbench import Workbench
from app.widgets.basic import Heading, Note, ScrollingPanel, escape_mnemonics
from app.widgets.fields import TextField
from app.widgets.long_note import LongNote
from app.widgets.option_form import OptionForm, keyed
from app.widgets.progress import ProgressRow
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.data_options import BUILT_IN_TOKENIZERS, DataOptions
from workbench_core.spec.experiment.remedies import is_out_of_memory
from workbench_core.spec.protocol.audit_text import describe_ignored
from workbench_core.spec.protocol.data import DataSummary


class DataPanel(ScrollingPanel):
    """Edits the `data` section. The essentials come first, since its dock may be small."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._reading = reading = workbench.reading
        self._key_at_fault: str | None = None
        self._make_forms()
        self.progress = ProgressRow(workbench.service.cancel)
        self.download = QPushButton("Download")
        self.download.clicked.connect(reading.download)
        self.refusal = Note(tone="error")
        self.too_large = Note(tone="error")
        self.switch_task = QPushButton("Switch the task")
        self.switch_task.clicked.connect(reading.switch_task)
        self.switch_model = QPushButton("Switch the model")
        self.switch_model.clicked.connect(reading.switch_model)
        self.short_run = Note(tone="caution")
        self.lengthen_run = QPushButton("Lengthen the run")
        self.lengthen_run.clicked.connect(reading.lengthen_run)
        self.encodings = EncodingChoice(reading)
        self.summary = Note(tone="plain")
        self.warnings = LongNote("warnings", "caution")
        self.columns = ColumnList(reading)
        self.ignored_heading = Heading("Ignored")
        self.ignored = LongNote("that are ignored", "plain")
        self.corrections_heading = Heading("How to read it")
        self.forget = QPushButton("Reset how it is read")
        self.forget.clicked.connect(reading.forget_corrections)
        self.all_options = QCheckBox("Show the options for all kinds of data")
        self.all_options.clicked.connect(self._show_corrections)
        self.loader = Note()
        self.placement = Note()
        self._lay_out()
        reading.progressed.connect(self.progress.report)
        reading.answered.connect(self.progress.end)
        workbench.document.fault_found.connect(self._show_if_too_large)
        workbench.document.changed.connect(self.too_large.hide)
        reading.changed.connect(self._redraw)
        reading.offers_changed.connect(self._show_offers)
        workbench.runs.updated.connect(self._show_placement)
        self._redraw()

    def _make_forms(self) -> None:
        document = self._workbench.document
        specs = dict(DataOptions.specs())
        source = {"source": specs.pop("source")}
        # The list of columns sets the column options, so their fields are the ones to fold away.
        corrections = {
            name: replace(specs.pop(name), advanced=name in COLUMN_OPTIONS) for name in CORRECTIONS
        }
        self.form = OptionForm(document, keyed("data", source))
        tokenizer = TextField(corrections["tokenizer"], BUILT_IN_TOKENIZERS)
        self.corrections = OptionForm(
            document,
            keyed("data", corrections),
            fold="Columns by name",
            own_fields={"data.tokenizer": tokenizer},
        )
        self.settings = OptionForm(document, keyed("data", specs))

    def _lay_out(self) -> None:
        navigation = self._workbench.navigation
        self.samples = QPushButton("Samples…")
        self.samples.setToolTip("Opens the Data workspace, where this panel has more room too")
        self.samples.clicked.connect(lambda: navigation.show_panel("Samples"))
        self.check = QPushButton("Check the data")
        self.check.clicked.connect(self._workbench.data_commands.check_data)
        self.augment = QPushButton("Augment…")
        self.augment.clicked.connect(lambda: navigation.show_panel("Augmentation"))
        buttons = QHBoxLayout()
        for button in (self.samples, self.check, self.augment):
            buttons.addWidget(button)
        self.column.addWidget(self.form)
        self.column.addLayout(buttons)
        for widget in (
            self.download,
            self.progress,
            self.refusal,
            self.too_large,
            self.switch_task,
            self.switch_model,
            self.short_run,
            self.lengthen_run,
            self.encodings,
            self.warnings,
            self.summary,
            self.ignored_heading,
            self.ignored,
            self.corrections_heading,
            self.corrections,
            self.all_options,
            self.forget,
            self.columns,
            Heading("Splits and loading"),
            self.settings,
            self.loader,
            self.placement,
            Note("Drop a folder or a file on the window to use it."),
        ):
            self.column.addWidget(widget)
        self.column.addStretch()

    def _redraw(self) -> None:
        reading = self._reading
        self._mark_field_at_fault()
        self._show_refusal()
        self._show_offers()
        self._show_summary(None if reading.refusal else reading.last_summary)
        # The last summary stays, greyed, until the next. Otherwise each edit would move the forms.
        for note in (self.summary, self.warnings, self.ignored, self.loader):
            note.setEnabled(reading.summary is not None)
        self._show_corrections()

    def _show_corrections(self) -> None:
        reading = self._reading
        offered = {*reading.options, *reading.corrected} & set(CORRECTIONS)
        # It is not known which options apply to data that has never been read.
        is_unread = reading.last_summary is None
        if not is_unread:
            self.all_options.setChecked(False)
        if self.all_options.isChecked():
            offered = set(CORRECTIONS)
        self.all_options.setVisible(
            is_unread and reading.refusal is not None and not reading.missing_downloads
        )
        self.corrections.show_only({f"data.{name}" for name in offered})
        self.corrections_heading.setVisible(bool(offered))
        self.forget.setVisible(bool(reading.corrected))

    def _show_summary(self, summary: DataSummary | None) -> None:
        if summary is None:
            self.summary.say("" if self._reading.refusal else "Reading the data…")
        else:
            self.summary.say("\n".join(describe_summary(summary)))
        self.augment.setVisible(summary is None or not is_tokenised(summary))
        self.warnings.show_lines(_warnings_in(summary) if summary else [])
        ignored = describe_ignored(summary.reading) if summary else []
        self.ignored.show_lines(ignored)
        self.ignored_heading.setVisible(bool(ignored))
        self.loader.say(summary.loader if summary else "")

    def _show_placement(self) -> None:
        """Says whether the run on show kept its data on the GPU, which only a run can decide."""
        run = self._workbench.runs.shown
        text = ""
        if run is not None:
            loader = run.contents.facts.get("plan", {}).get("loader", {})
            if placement := loader.get("placement"):
                text = f"In {run.path.name}: {placement}"
        if text != self.placement.text():
            self.placement.say(text)

    def _mark_field_at_fault(self) -> None:
        refusal = self._reading.refusal
        key = refusal.key if refusal else None
        for form in (self.form, self.corrections, self.settings):
            # An edit clears a form's errors, but the user may have mended the files instead.
            if self._key_at_fault in form.errors:
                form.errors[self._key_at_fault].say("")
            if refusal is not None:
                form.show_error(refusal)
        if key not in (None, self._key_at_fault, *self.settings.fields):
            self.verticalScrollBar().setValue(0)  # The user may be far down, among the columns.
        self._key_at_fault = key

    def _show_refusal(self) -> None:
        """A refusal is shown below its field, if that is near the top, and otherwise here."""
        refusal = self._reading.refusal
        if refusal is None or refusal.key in self.form.fields:
            self.refusal.say("")
        elif refusal.key in self.corrections.fields:
            self.refusal.say("The data cannot be read until the option below is corrected.")
        else:
            cancelled = isinstance(refusal, Cancelled)
            self.refusal.say("Listing was cancelled." if cancelled else str(refusal))

    def _show_if_too_large(self, fault: TrickbenchError) -> None:
        """Its field is the batch size, which is out of sight while the image size is edited."""
        if is_out_of_memory(fault):
            self.too_large.say(str(fault))

    def _show_offers(self) -> None:
        """One at a time, since taking an offer may change those that follow it."""
        missing = self._reading.missing_downloads
        self.download.setVisible(bool(missing))
        self.download.setText(f"Download {missing}")
        task, model = self._reading.other_task, self._reading.other_model
        self.switch_task.setVisible(task is not None)
        if task is not None:
            self.switch_task.setText(escape_mnemonics(f"Switch to {TASKS.get(task).title}"))
        self.switch_model.setVisible(model is not None and task is None)
        if model is not None:
            self.switch_model.setText(f"Use the model '{model}', which takes this data")
        longer = self._reading.longer_run if task is None and model is None else None
        self.lengthen_run.setVisible(longer is not None)
        self.short_run.say(longer.problem if longer else "")
        if longer is not None:
            self.lengthen_run.setText(f"Lengthen the run to {longer.steps:,} steps")
            self.lengthen_run.setToolTip(f"Sets {describe_values(longer.values)}")


def _warnings_in(summary: DataSummary) -> list[str]:
    if not summary.left_out:
        return summary.warnings
    left_out = f"Faulty files or rows left out: {summary.left_out:,}. The audit names them."
    return [*summary.warnings, left_out]
