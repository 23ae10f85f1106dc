"""Finds the pages of the manual, their order and their sections. It has no widgets."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from workbench_core.locations import resource

HOME = "README.md"
GLOSSARY = "docs/glossary.md"
KEYS = "docs/keys"
"""The list of keys is no file. It is written from the window's actions whenever it is read."""

_HEADING = re.compile(r"(#+) (.*)")
_LINK = re.compile(r"!?\[([^\]]*)\]\(([^)]*)\)")


class Place(NamedTuple):
    """A page, by its path in the repository, and perhaps a heading on it."""

    page: str
    anchor: str = ""

    def follow(self, link: str) -> "Place":
        """Where a relative link on this page leads."""
        path, _, anchor = unquote(link).partition("#")
        if not path:
            return Place(self.page, anchor)
        return Place(posixpath.normpath(posixpath.join(posixpath.dirname(self.page), path)), anchor)


@dataclass(frozen=True)
class Section:
    """A heading, and the text up to the next one."""

    place: Place
    level: int
    heading: str
    text: str


class Chapter(NamedTuple):
    """An entry of the contents: one page, or a title above several."""

    title: str
    pages: list[str]


class Anchors:
    """Names the headings of one page as GitHub does, so that the same links work in both."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def name(self, heading: str) -> str:
        anchor = re.sub(r"[^\w -]", "", _plain(heading).lower()).replace(" ", "-")
        earlier = self._uses.get(anchor, 0)
        self._uses[anchor] = earlier + 1
        return f"{anchor}-{earlier}" if earlier else anchor


class Manual:
    """The README and the pages under `docs/`."""

    def __init__(self, write_keys: Callable[[], str]) -> None:
        self._write_keys = write_keys
        self._sections: dict[str, list[Section]] = {}
        # The wheel installs `docs/` inside the resources. In a clone, the two are neighbours.
        self._root = resource() if resource("docs").is_dir() else resource().parent

    @cached_property
    def pages(self) -> list[str]:
        files = sorted(self._root.glob("docs/*.md"))
        return [HOME, KEYS, *(f"docs/{file.name}" for file in files)]

    def file(self, page: str) -> Path | None:
        """The file that a link names, if it comes with Trickbench."""
        parts = page.split("/")
        if ".." in parts or page.startswith("/"):
            return None
        path = resource(*parts[1:]) if parts[0] == "resources" else self._root.joinpath(*parts)
        return path if path.is_file() else None

    def read(self, page: str) -> str | None:
        """The page as Markdown, or None if it cannot be shown."""
        if page == KEYS:
            return self._write_keys()
        file = self.file(page)
        if file is None:
            return _installed_readme() if page == HOME else None
        if file.suffix == ".md":
            return file.read_text("utf-8")
        if file.suffix in (".py", ".toml", ""):
            return f"# `{file.name}`\n\n~~~~\n{file.read_text('utf-8')}\n~~~~"
        return None

    def sections(self, page: str) -> list[Section]:
        if page not in self._sections:
            self._sections[page] = list(_split(page, self.read(page) or ""))
        return self._sections[page]

    def title(self, page: str) -> str:
        first = _HEADING.search(self.read(page) or "")
        return _plain(first[2]) if first else page

    def contents(self) -> list[Chapter]:
        """The pages in the order of the README's table. Any that it leaves out come last."""
        chapters = [Chapter("About Trickbench", [HOME]), Chapter("Keys", [KEYS])]
        chapters.append(Chapter("Glossary", [GLOSSARY]))
        unlisted = [page for page in self.pages if page not in (HOME, KEYS, GLOSSARY)]
        table = (self.read(HOME) or "").partition("\n## Manual\n")[2]
        for first, second in re.findall(r"^\| (.*?) \| (.*) \|$", table, re.MULTILINE):
            links = _LINK.findall(first) or _LINK.findall(second)
            pages = [page for _, page in links if page in unlisted]
            if pages:
                chapters.append(Chapter(_plain(first), pages))
                unlisted = [page for page in unlisted if page not in pages]
        return chapters + [Chapter(self.title(page), [page]) for page in unlisted]


def _installed_readme() -> str:
    """An installed package keeps its README in its metadata."""
    return str(metadata.metadata("trickbench").json["description"])


def _plain(markdown: str) -> str:
    text = _LINK.sub(r"\1", markdown).replace("<br>", " ")
    return " ".join(re.sub(r"[`*]", "", re.sub(r"\|(?:-+\|)+|\|", " ", text)).split())


def _split(page: str, markdown: str) -> Iterator[Section]:
    anchors = Anchors()
    parts: list[tuple[re.Match[str], list[str]]] = []
    in_code = False
    for line in markdown.splitlines():
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and (heading := _HEADING.match(line)):
            parts.append((heading, []))
        elif parts and not line.startswith("<!--"):
            parts[-1][1].append(line)
    for heading, lines in parts:
        place = Place(page, anchors.name(heading[2]))
        yield Section(place, len(heading[1]), _plain(heading[2]), _plain("\n".join(lines)))
