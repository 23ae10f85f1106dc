"""The folder for the images that a table of predictions names."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from workbench_core.store.outputs import creating

if TYPE_CHECKING:
    from PIL import Image


def free_folder_beside(table: Path) -> Path:
    """The name that the folder for a table's images will get."""
    folder = table.with_name(f"{table.stem}-images")
    number = 1
    while folder.exists():
        number += 1
        folder = table.with_name(f"{table.stem}-images-{number}")
    return folder


class ImageFolder:
    """A new folder beside a table. It appears when `stack` closes, if it holds any image."""

    def __init__(self, table: Path, stack: ExitStack) -> None:
        self._folder = free_folder_beside(table)
        self._stack = stack
        self._temporary: Path | None = None
        self._saved = 0

    def save(self, image: "Image.Image") -> str:
        """Returns the path that the image will have, from the table's folder."""
        if self._temporary is None:
            self._temporary = self._stack.enter_context(creating(self._folder))
            self._temporary.mkdir()
        self._saved += 1
        name = f"{self._saved:06}.png"
        image.save(self._temporary / name)
        return f"{self._folder.name}/{name}"
