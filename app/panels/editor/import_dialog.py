"""The dialog that chooses a model to import, from a list, a hub, a file or a folder."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.widgets.basic import Note
from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import find_provider, has_hub_weights, names_hub_weights
from workbench_core.spec.experiment.model_folders import (
    CONFIG_FILE,
    classes_in,
    split_folder,
    with_absolute_folder,
)
from workbench_core.spec.experiment.own_code.modules import is_file
from workbench_core.spec.experiment.own_code.names import models_in
from workbench_core.spec.experiment.own_code.references import absolute_reference, split_reference

_MAX_LISTED = 300


class ImportDialog(QDialog):
    """A searchable list of sources. `values` gives the edit that imports the chosen one."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import a model")
        self.folder: Path | None = None
        """The experiment's folder, in which a typed file or module is looked for first."""
        self.takes_text = False
        """Whether the model is for a task on text, which has no images to adapt it to."""
        self._own_file = ""
        self._own_sources: list[str] = []
        self._provided_sources: list[str] = []
        self.search = QLineEdit(
            placeholderText="Search, or type hf:NAME or package.module:Name",
            clearButtonEnabled=True,
        )
        self.search.setAccessibleName("Search the models")
        from_file = QPushButton("From a file…", autoDefault=False)
        from_folder = QPushButton("From a folder…", autoDefault=False)
        from_folder.setToolTip("A Hugging Face model that save_pretrained wrote")
        self.list = QListWidget()
        self.list.setAccessibleName("Models")
        # A long path is shortened in its middle, so that the name at its end stays in sight.
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.message = Note("Listing the models…")
        self.own_code = Note("It has code of its own, which runs only if you trust it.", "caution")
        self.pretrained = QCheckBox("Download its pretrained weights")
        self.pretrained.setToolTip("The inputs are prepared as those weights expect.")
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )

        header = QHBoxLayout()
        header.addWidget(self.search, 1)
        header.addWidget(from_file)
        header.addWidget(from_folder)
        column = QVBoxLayout(self)
        column.addLayout(header)
        for widget in (self.list, self.message, self.own_code, self.pretrained, self.buttons):
            column.addWidget(widget)
        self.resize(640, 440)

        self.search.textChanged.connect(self._fill_list)
        from_file.clicked.connect(self._choose_file)
        from_folder.clicked.connect(self._choose_folder)
        self.list.currentTextChanged.connect(self._follow_choice)
        self.list.itemDoubleClicked.connect(self.accept)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self._follow_choice("")

    def show_names(self, names: list[str]) -> None:
        """Lists the providers' models, after any classes from files that the user has chosen."""
        self._provided_sources = names
        self._fill_list()

    def values(self, where: str) -> dict[str, object]:
        """The experiment keys to set, for the model at the key `where`."""
        source = self.list.currentItem().text()
        model: dict[str, object] = {"source": source}
        if self.pretrained.isChecked() != names_hub_weights(source):
            model["pretrained"] = self.pretrained.isChecked()
        return {where: model}

    def _fill_list(self) -> None:
        words = self.search.text().lower().split()
        sources = self._own_sources + self._provided_sources
        matches = [source for source in sources if all(word in source.lower() for word in words)]
        matches.sort(key=lambda source: not _is_named_exactly(source, words))
        problem = "No model matches."
        try:
            matches = self._typed_sources(self.search.text().strip(), matches)
        except InputError as error:
            problem = str(error)
        self.list.clear()
        self.list.addItems(matches[:_MAX_LISTED])
        self.list.setCurrentRow(0)
        message = "The head and the input channels are adapted to your data."
        if self.takes_text:
            message = "A Hugging Face model brings its own tokenizer. Type hf:NAME for any other."
        if not matches:
            message = problem
        elif len(matches) > _MAX_LISTED:
            message = f"These are the first {_MAX_LISTED} of {len(matches):,}. {message}"
        self.message.say(message, "muted")

    def _typed_sources(self, text: str, matches: list[str]) -> list[str]:
        """What the typed text stands for, as the command line would take it. Else `matches`."""
        if not matches and self._own_file and text.isidentifier():
            return [f"{self._own_file}:{text}"]  # The file may make that name when it runs.
        if saved := self._saved_model(text):
            return list(dict.fromkeys([*matches, saved]))
        # After `models:` alone, everything in that module is listed.
        source = f"{text}_" if text.endswith(":") else text
        provider = find_provider(source)
        if provider is None or not provider.runs_user_file:
            return [text] if provider and source == text and not matches else matches
        reference = absolute_reference(source, self.folder, "The model")
        file, _ = split_reference(reference) or (Path(), "")
        if not is_file(file):
            if matches:
                return matches
            raise InputError(f"There is no file or module {file}. Choose it with From a file.")
        place, _, name = reference.rpartition(":")
        name = name if source == text else ""
        listed = [each for each in models_in(file) if name.lower() in each.lower()]
        listed.sort(key=lambda each: each != name)
        if not listed and not name:
            raise InputError(f"{file} shows no class or function. Type its name after the colon.")
        return [f"{place}:{each}" for each in listed or [name]]

    def _saved_model(self, text: str) -> str | None:
        """The source, if the text names a model's folder or any model of a hub that has those."""
        source = with_absolute_folder(text, self.folder, "The model")
        provider = find_provider(source)
        if provider is None or not provider.takes_folders or source.endswith(":"):
            return None
        if (parts := split_folder(source)) and not is_file(Path(parts[1], CONFIG_FILE)):
            raise InputError(_no_model_in(parts[1]))
        return source

    def _follow_choice(self, source: str) -> None:
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(bool(source))
        self.pretrained.setEnabled(has_hub_weights(source))
        self.pretrained.setChecked(names_hub_weights(source))
        parts = split_folder(source)
        self.pretrained.setText(f"{'Load' if parts else 'Download'} its pretrained weights")
        self.own_code.setVisible(parts is not None and bool(classes_in(Path(parts[1]))))

    def _choose_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "A folder with a saved model")
        if folder and is_file(Path(folder, CONFIG_FILE)):
            self.search.setText(folder)
        elif folder:
            self.message.say(_no_model_in(folder), "error")

    def _choose_file(self) -> None:
        file, _ = QFileDialog.getOpenFileName(self, "A file with your model", "", "Python (*.py)")
        if not file:
            return
        try:
            classes = models_in(Path(file))
        except InputError as error:
            self.message.say(str(error), "error")
            return
        self._own_file = file
        self._own_sources = [f"{file}:{name}" for name in classes] + self._own_sources
        self.search.setText(f"{file}:")
        self._fill_list()


def _no_model_in(folder: str) -> str:
    return f"{folder} has no {CONFIG_FILE}. Choose a folder that save_pretrained wrote."


def _is_named_exactly(source: str, words: list[str]) -> bool:
    """Whether one of the words is the whole source, with or without its provider."""
    return source.lower() in words or source.lower().partition(":")[2] in words
