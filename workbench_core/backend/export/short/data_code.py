"""What the data contributes to the short script."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from workbench_core.spec.catalog.snippets import Snippet


@dataclass(frozen=True)
class DataCode:
    """The definitions that load the data, and what `main` must know to use them."""

    definitions: Snippet
    """They include `load_data`, which takes the data and the name of a split."""
    to_device: str
    """The lines that move a batch's `inputs` and `targets`."""
    source: Path | None = None
    """The user's own files, which are the default of `--data`."""
    opening: Snippet | None = None
    """The lines that make `source` by running the user's code. There is then no `--data`."""
    collates: dict[str, Snippet] = field(default_factory=dict)
    """Each split's collate function, where PyTorch's own does not serve."""
    workers: int | None = None
    """The default of `--workers`. Samples that are all in memory need no such argument."""
    extras: dict[str, JsonValue] = field(default_factory=dict)
    """What the script finds in `EXTRAS`."""
    notes: list[str] = field(default_factory=list)

    @property
    def needs_data_file(self) -> bool:
        """Whether the script reads a file that the export writes for it."""
        return self.source is None and self.opening is None
