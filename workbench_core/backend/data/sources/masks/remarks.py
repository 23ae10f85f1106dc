"""Collects what the reader of masks has to say."""

from dataclasses import dataclass, field

from workbench_core.spec.protocol.reading import Ignored


@dataclass
class Remarks:
    """They become the fields of the same names in the `Listing`."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)

    def guess(self, what: str, advice: str, confirmed: bool) -> None:
        """States a guess: as a warning with advice, or as a note once an option confirms it."""
        if confirmed:
            self.notes.append(what)
        else:
            self.warnings.append(f"{what} {advice}")


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
