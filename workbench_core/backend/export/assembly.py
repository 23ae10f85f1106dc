"""Joins the sections of a script, and adds the imports, constants and helpers that they need."""

from collections.abc import Iterable, Mapping

from workbench_core.backend.export.copying import Copier
from workbench_core.backend.export.imports import import_blocks, parse_imports
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.wrapping import wrap_long_lines
from workbench_core.spec.catalog.snippets import Snippet


class Requirements:
    """Adds up what snippets have declared that they need."""

    def __init__(self) -> None:
        self._copier = Copier()
        self._import_statements: list[str] = []
        self.constants: dict[str, object] = {}

    def add(self, snippet: Snippet) -> str:
        """Returns the source of the snippet's helpers, without those that an earlier one needed."""
        parts = list(snippet.walk())
        for part in parts:
            self._import_statements += part.imports
            self.constants.update(part.constants)
        return self._copier.copy(helper for part in parts for helper in part.helpers)

    def import_blocks(self) -> list[str]:
        return import_blocks(parse_imports(self._import_statements) | self._copier.imports)

    def names(self) -> set[str]:
        """The names that all of this takes up at the top level of a script."""
        imports = parse_imports(self._import_statements) | self._copier.imports
        return {*self.constants, *self._copier.copied, *(each.bound_name for each in imports)}


def names_needed_by(snippets: Iterable[Snippet]) -> set[str]:
    """The top-level names that a script must keep free for the snippets."""
    requirements = Requirements()
    for snippet in snippets:
        requirements.add(snippet)
    return requirements.names()


def assemble(docstring: str, preamble: Snippet, sections: Mapping[str, Snippet]) -> str:
    """A whole script. The `preamble` follows the constants, and each section gets its title.

    A helper is defined at the start of the first section that needs it.
    """
    requirements = Requirements()
    requirements.add(preamble)
    blocks: dict[str, list[str]] = {}
    for title, section in sections.items():
        helpers = requirements.add(section)
        blocks[title] = [helpers, section.lines] if helpers else [section.lines]
    script = render(
        "script",
        docstring=docstring,
        imports=requirements.import_blocks(),
        constants=requirements.constants,
        preamble=preamble,
        sections=blocks,
    )
    return wrap_long_lines(script.lines) + "\n"
