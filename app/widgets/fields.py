"""The widget for each kind of option."""

import json
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QToolButton,
    QWidget,
)

from app.widgets.basic import Choice, plain_tooltip
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.options import OptionSpec
from workbench_core.spec.catalog.sources import DOWNLOADS, GENERATED
from workbench_core.spec.experiment.files import parse_value
from workbench_core.spec.experiment.own_code.names import models_in
from workbench_core.spec.experiment.typed_numbers import (
    read_number,
    read_numbers,
    with_ascii_digits,
)

_NAMED_NUMBER = r"([a-z]*)[ =:]*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_TWO_NUMBERS = re.compile(rf"{_NAMED_NUMBER}(?: *(?:[,;x×*]|to|by) *| +){_NAMED_NUMBER}")
_ONLY_NUMBERS = re.compile(r"[-+\d.,;eE\s]*")
_COMMA_OUTSIDE_LIST = re.compile(r",(?![^\[]*\])")

_DATA_FILES = (
    "Data (*.csv *.tsv *.txt *.tab *.psv *.data *.dat *.train *.test *.gz *.xlsx *.xlsm "
    "*.parquet *.parq *.pq *.json *.jsonl *.md *.yaml *.yml *.npy *.npz *.h5 *.hdf5 *.hdf *.py);;"
    "All files (*)"
)


class Field(QWidget):
    """Shows and edits the value of one option."""

    edited = Signal(object)
    """The new value, which has not been validated yet."""
    refused = Signal(str)
    """Why what has been typed cannot be read at all."""

    def __init__(self, spec: OptionSpec, control: QWidget) -> None:
        super().__init__()
        self.spec = spec
        self.line = QHBoxLayout(self)
        self.line.setContentsMargins(0, 0, 0, 0)
        self.line.setSpacing(3)
        self.line.addWidget(control, 1)
        self.setFocusProxy(control)
        self.setFocusPolicy(control.focusPolicy())  # Or Qt would not move it in the tab order.
        control.setAccessibleName(spec.label)
        control.setToolTip(plain_tooltip(spec.help))

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    def commit(self) -> None:
        """Hand over what is being typed, as if Enter had been pressed."""


class SwitchField(Field):
    """A check box, for an option that is true or false."""

    def __init__(self, spec: OptionSpec) -> None:
        self.box = QCheckBox()
        super().__init__(spec, self.box)
        self.box.clicked.connect(lambda: self.edited.emit(self.box.isChecked()))

    def show_value(self, value: Any) -> None:
        self.box.setChecked(value)


class ChoiceField(Field):
    """A drop-down list, for an option with a fixed set of values."""

    def __init__(self, spec: OptionSpec) -> None:
        self.choice = Choice(spec.label)
        super().__init__(spec, self.choice)
        self._value = spec.default
        self.offer({value: str(value) for value in spec.choices})
        self.choice.activated.connect(self._pick)

    def offer(self, titles: dict[Any, str]) -> None:
        self.choice.clear()
        for value, title in titles.items():
            self.choice.addItem(title, value)
        self.show_value(self._value)

    def show_value(self, value: Any) -> None:
        self._value = value
        if self.choice.findData(value) < 0:
            self.choice.addItem(str(value), value)
        self.choice.setCurrentIndex(self.choice.findData(value))

    def _pick(self) -> None:
        self.edited.emit(self.choice.currentData())


class TextField(Field):
    """Text or a number, with a drop-down for any words that it also takes, such as `auto`."""

    def __init__(self, spec: OptionSpec, words: tuple[str, ...] = ()) -> None:
        self.text = QLineEdit()
        control: QWidget = self.text
        if words:
            control = choice = Choice(spec.label)
            choice.addItems(words)
            choice.setLineEdit(self.text)
            choice.setInsertPolicy(Choice.InsertPolicy.NoInsert)
            # Completion would turn a folder called "fashion" into "fashion-mini".
            self.text.setCompleter(None)  # type: ignore[arg-type]
        super().__init__(spec, control)
        self._shown = ""
        self.text.editingFinished.connect(self.commit)
        self.text.editingFinished.connect(self._show_how_it_was_read)
        if words:
            choice.activated.connect(self.commit)

    def show_value(self, value: Any) -> None:
        self._shown = self.format(value)
        typed = self.text.text()
        if self.text.hasFocus() and self._as_read(typed) == self._shown:
            self._shown = typed  # Leave half-typed text alone, such as "0." on the way to "0.5".
        if self.text.text() != self._shown:
            self.text.setText(self._shown)

    def commit(self) -> None:
        if self.text.text() != self._shown:
            self._shown = self.text.text()
            try:
                value = self.parse(self._shown.strip())
            except InputError as error:
                self.refused.emit(str(error))
            else:
                self.edited.emit(value)

    def format(self, value: Any) -> str:
        return str(value)

    def parse(self, text: str) -> Any:
        """Raises `InputError` if the text can be read in more than one way."""
        return text if self.spec.kind is str else read_number(text)

    def _as_read(self, typed: str) -> str:
        try:
            return self.format(self.parse(typed.strip()))
        except InputError:
            return typed

    def _needs_rewriting(self, typed: str) -> bool:
        return self.spec.kind in (int, float) and ("," in typed or not typed.isascii())

    def _show_how_it_was_read(self) -> None:
        if self._needs_rewriting(self.text.text()):
            self._shown = self._as_read(self.text.text())
            self.text.setText(self._shown)


class ListField(TextField):
    """Items with commas between them, or one of the option's words."""

    def format(self, value: Any) -> str:
        return value if isinstance(value, str) else ", ".join(map(str, value))

    def parse(self, text: str) -> Any:
        if text in self.spec.choices:
            return text
        inside = text.strip("[]()")
        items = [item.strip() for item in inside.split(",") if item.strip()]
        if self.spec.editor in ("words", "layers"):
            return items
        if _ONLY_NUMBERS.fullmatch(with_ascii_digits(inside)):
            return read_numbers(inside)
        return [parse_value(item) for item in items]


class TwoNumbersField(TextField):
    """Two numbers such as `360x480`, which it shows by name: `height 360, width 480`.

    Any other text is read as in an experiment file, so one number or `auto` works too.
    """

    def __init__(self, spec: OptionSpec, names: tuple[str, str]) -> None:
        super().__init__(spec, spec.choices)
        self._names = names
        self.text.setPlaceholderText(", ".join(names))

    def _needs_rewriting(self, typed: str) -> bool:
        return True

    def format(self, value: Any) -> str:
        if not isinstance(value, list | tuple):
            return str(value)
        if len(value) == 2 and all(isinstance(each, int | float) for each in value):
            return f"{self._names[0]} {value[0]}, {self._names[1]} {value[1]}"
        return json.dumps(value, default=str)

    def parse(self, text: str) -> Any:
        match = _TWO_NUMBERS.fullmatch(with_ascii_digits(text).lower().strip("[]() "))
        if match is None:
            return read_number(text)
        first_word, first, second_word, second = match.groups()
        for numbers, names in (
            ((first, second), self._names),
            ((second, first), self._names[::-1]),
        ):
            if names[0].startswith(first_word) and names[1].startswith(second_word):
                return [parse_value(number) for number in numbers]
        return text


class PairsField(TextField):
    """Names with values, as `stem = 0.1, head = 1`, or one of the option's words."""

    def __init__(self, spec: OptionSpec) -> None:
        super().__init__(spec, spec.choices)
        self.text.setPlaceholderText("name = value, …")

    def format(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        return ", ".join(f"{name} = {_as_text(each)}" for name, each in value.items())

    def parse(self, text: str) -> Any:
        items = _COMMA_OUTSIDE_LIST.split(text.strip("{}"))
        pairs = [item.partition("=") for item in items if item.strip()]
        if not all(equals for _, equals, _ in pairs):
            return text
        return {name.strip(' "'): read_number(value) for name, _, value in pairs}


class FileField(TextField):
    """Weights, a run, a list, or a class in a Python file, with a button to look for the file."""

    def __init__(self, spec: OptionSpec) -> None:
        super().__init__(spec, ("auto", "true", "false") if spec.editor == "weights" else ())
        browse = QToolButton()
        browse.setText("…")
        browse.setAccessibleName(f"Choose a file for {spec.label}")
        browse.clicked.connect(self._browse)
        self.line.addWidget(browse)
        if spec.editor == "run":
            self.text.setPlaceholderText("An earlier run's .h5")

    def format(self, value: Any) -> str:
        return _as_text(value)

    def parse(self, text: str) -> Any:
        return {"true": True, "false": False}.get(text, text)

    def _browse(self) -> None:
        kinds = "Weights (*.safetensors *.pth *.pt *.ckpt *.bin *.h5);;All files (*)"
        if self.spec.editor == "class":
            kinds = "Python (*.py)"
        elif self.spec.editor == "run":
            kinds = "Runs (*.h5)"
        elif self.spec.editor == "corrections":
            kinds = "Lists of corrections (*.csv *.tsv *.txt)"
        folder = str(user_folder("runs")) if self.spec.editor == "run" else ""
        if chosen := QFileDialog.getOpenFileName(self, self.spec.label, folder, kinds)[0]:
            if self.spec.editor == "class":
                with suppress(InputError, IndexError):  # The model panel then says what is wrong.
                    chosen += f":{models_in(Path(chosen))[-1]}"
            self.edited.emit(chosen)


class SourceField(TextField):
    """One source, or several with ` | ` between them."""

    def __init__(self, spec: OptionSpec) -> None:
        super().__init__(spec, (*bundled.datasets(), *GENERATED, *DOWNLOADS))
        self.text.setAcceptDrops(False)  # The window takes the drop, as a source.
        browse = QToolButton()
        browse.setText("…")
        browse.setAccessibleName("Choose data")
        browse.setToolTip("Choose data")
        browse.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(browse)
        browse.setMenu(menu)
        for verb, join in (("Use", False), ("Join", True)):
            for noun in ("folder", "file"):
                menu.addAction(f"{verb} a {noun}…", partial(self._browse, noun, join))
        self.line.addWidget(browse)

    def format(self, value: Any) -> str:
        return value if isinstance(value, str) else " | ".join(value)

    def parse(self, text: str) -> Any:
        return [source.strip().strip('"') for source in text.split(" | ")]

    def _browse(self, noun: str, join: bool) -> None:
        if noun == "folder":
            chosen = QFileDialog.getExistingDirectory(self, "Choose a folder of data")
        else:
            chosen = QFileDialog.getOpenFileName(self, "Choose a file of data", "", _DATA_FILES)[0]
        if chosen:
            kept = self.parse(self.text.text()) if join else []
            self.edited.emit([*kept, chosen])


def _as_text(value: object) -> str:
    """Booleans are written as in TOML."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def make_field(spec: OptionSpec) -> Field:
    if spec.editor == "optimizer":
        return TextField(spec, OPTIMIZERS.names())
    if spec.editor == "source":
        return SourceField(spec)
    if spec.editor in ("weights", "class", "run", "corrections"):
        return FileField(spec)
    if spec.pair is not None:
        return TwoNumbersField(spec, spec.pair)
    if spec.kind is dict:
        return PairsField(spec)
    if spec.kind is bool:
        return SwitchField(spec)
    if spec.kind is None or spec.editor == "device":
        return ChoiceField(spec)
    if spec.kind is tuple:
        return ListField(spec, spec.choices)
    return TextField(spec, spec.choices)
