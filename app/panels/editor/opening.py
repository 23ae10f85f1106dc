"""Shows that an imported model is being opened, and how much of it has been downloaded."""

import glob
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from app.state.workbench import Workbench
from app.widgets.basic import Note
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.experiment.formatting import describe_bytes

_POLL_MS = 700
_MAY_DOWNLOAD = "Weights that are not on this machine yet are downloaded first."


class OpeningProgress(QWidget):
    """It takes no room unless the service has been busy for a moment with a model from a hub."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._sources: list[str] = []
        self._is_opening = False
        self._began = 0.0
        self.text = Note()
        bar = QProgressBar(minimum=0, maximum=0, textVisible=False)
        bar.setAccessibleName("Opening the model")
        bar.setFixedHeight(6)
        self.cancel = QPushButton("Cancel")
        self.cancel.clicked.connect(workbench.analysis.cancel)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.text, 0, 0, 1, 2)
        grid.addWidget(bar, 1, 0)
        grid.addWidget(self.cancel, 1, 1)
        grid.setColumnStretch(0, 1)
        self._poll = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._poll.timeout.connect(self._measure)
        workbench.document.changed.connect(self._on_edit)
        workbench.analysis.shapes_inferred.connect(self._on_shapes)
        workbench.closing.connect(self._end)
        self.hide()
        self._on_edit()

    def _on_edit(self) -> None:
        sources = [
            model.source
            for model in self._workbench.document.experiment.models.values()
            if model.source and model.weights == "hub" and model.folder is None
        ]
        if sources != self._sources:
            self._sources = sources
            self._end()
            self._is_opening = bool(sources)
            self._began = time.time()
            if sources:
                self._poll.start()

    def _on_shapes(self, reply: object) -> None:
        self._end()
        if isinstance(reply, Cancelled):
            self._sources = []  # The next edit opens the model again, and must show that too.

    def _measure(self) -> None:
        measure = partial(bytes_arriving, self._sources, self._began)
        self._workbench.tasks.submit(measure, self._show, key=self)

    def _show(self, size: int | TrickbenchError | None) -> None:
        if not self._is_opening:
            return
        if isinstance(size, int):
            self.text.say(f"Downloading it: {describe_bytes(size)} so far.")
        else:
            self.text.say(_MAY_DOWNLOAD)
        self.show()
        self._poll.start()

    def _end(self) -> None:
        self._is_opening = False
        self._poll.stop()
        self.hide()


def bytes_arriving(sources: list[str], since: float) -> int | None:
    """The size of these models' unfinished files in the hub's cache, or None if they have none.

    A file that has not grown since that time was left by a download that was cancelled.
    """
    try:
        from huggingface_hub.constants import HF_HUB_CACHE
    except ImportError:
        return None
    sizes = []
    for source in sources:
        name = glob.escape(source.partition(":")[2].replace("/", "--"))
        for file in Path(HF_HUB_CACHE).glob(f"models--*{name}/blobs/*.incomplete"):
            with suppress(OSError):  # It is renamed once it is whole.
                status = file.stat()
                if status.st_mtime >= since:
                    sizes.append(status.st_size)
    return sum(sizes) if sizes else None
