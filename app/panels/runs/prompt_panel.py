"""Has the language model of the run on show continue a prompt that the user types."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSpinBox,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from app.widgets.passages import Passage, PassageView
from app.widgets.progress import ProgressRow
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.catalog.task_options import Sampling

_PROMPT_LINES = 3


class PromptForm(QWidget):
    """The prompt and how to sample, above the continuations. The newest comes first."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._prompting = prompting = workbench.prompting
        self._theme = LIGHT
        self.prompt = QTextEdit(acceptRichText=False, tabChangesFocus=True)
        self.prompt.setAccessibleName("Prompt")
        self.prompt.setPlaceholderText("Type the start of a text. Ctrl+Return continues it.")
        self.prompt.setAcceptDrops(False)
        self.prompt.setFixedHeight(_PROMPT_LINES * self.fontMetrics().lineSpacing() + 12)
        specs = Sampling.specs()
        self.length = QSpinBox()
        self.length.setRange(1, int(specs["length"].high or 0))
        self.temperature = QDoubleSpinBox(singleStep=0.1)
        self.temperature.setRange(0, specs["temperature"].high or 0)
        self.write = QPushButton("Continue")
        self.write.clicked.connect(lambda: self._submit(new_seed=False))
        self.another = QPushButton("Another sample")
        self.another.setToolTip("Continue the prompt with the next seed")
        self.another.clicked.connect(lambda: self._submit(new_seed=True))
        shortcut = QShortcut(self)
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.setKeys([QKeySequence("Ctrl+Return"), QKeySequence("Ctrl+Enter")])
        shortcut.setWhatsThis("Continue the prompt")  # Help lists the keys by this.
        shortcut.activated.connect(self.write.click)
        self.message = Note()
        self.progress = ProgressRow(prompting.cancel)
        self.continuations = PassageView("Continuations")
        self.continuations.setPlaceholderText("What the model writes will appear here.")
        self._lay_out()
        prompting.restarted.connect(self._take_defaults)
        prompting.changed.connect(self._draw)
        prompting.progressed.connect(self.progress.report)
        self._take_defaults()
        self._draw()

    def _lay_out(self) -> None:
        buttons = QVBoxLayout()
        buttons.addWidget(self.write)
        buttons.addWidget(self.another)
        head = QHBoxLayout()
        head.addWidget(self.prompt, 1)
        head.addLayout(buttons)
        settings = QHBoxLayout()
        _add_setting(settings, "length", self.length)
        _add_setting(settings, "temperature", self.temperature)
        settings.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(head)
        column.addLayout(settings)
        column.addWidget(self.message)
        column.addWidget(self.progress)
        column.addWidget(self.continuations, 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def _take_defaults(self) -> None:
        """The prompt stays, so that it can be tried on one run after another."""
        self.length.setValue(self._prompting.defaults.length)
        self.temperature.setValue(self._prompting.defaults.temperature)

    def _submit(self, new_seed: bool) -> None:
        # `toPlainText` would turn no-break spaces into plain ones, which are other tokens.
        prompt = self.prompt.document().toRawText()
        for line_break in "\N{PARAGRAPH SEPARATOR}\N{LINE SEPARATOR}":
            prompt = prompt.replace(line_break, "\n")
        self.length.interpretText()
        self.temperature.interpretText()
        device = inference_device(self._workbench)
        self._prompting.ask(prompt, self.length.value(), self.temperature.value(), new_seed, device)

    def _draw(self) -> None:
        prompting = self._prompting
        obstacle = prompting.why_unavailable
        for button in (self.write, self.another):
            button.setEnabled(obstacle is None)
        if not prompting.is_waiting:
            self.progress.end()
        if prompting.error:
            self.message.say(prompting.error, "error")
        elif obstacle:
            self.message.say(obstacle, "muted")
        else:
            self.message.say("\n".join(prompting.warnings), "caution")
        passages = [Passage(each.settings, each.prompt, each.text) for each in prompting.written]
        self.continuations.show_passages(passages, self._theme)


class PromptPanel(QWidget):
    """Builds its form when it is first shown."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self.form: PromptForm | None = None
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(6, 6, 6, 4)
        workbench.navigation.panel_requested.connect(self._focus_if_requested)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self.form is not None:
            self.form.set_theme(theme)

    def showEvent(self, event: object) -> None:
        if self.form is None:
            self.form = PromptForm(self._workbench)
            self.form.set_theme(self._theme)
            self.column.addWidget(self.form)

    def _focus_if_requested(self, title: str) -> None:
        if title == self.accessibleName() and self.form is not None:
            self.form.prompt.setFocus()


def _add_setting(row: QHBoxLayout, option: str, box: QAbstractSpinBox) -> None:
    spec = Sampling.specs()[option]
    label = QLabel(spec.label)
    label.setBuddy(box)
    box.setAccessibleName(spec.label)
    box.setToolTip(plain_tooltip(spec.help))
    row.addWidget(label)
    row.addWidget(box)
    row.addSpacing(8)
