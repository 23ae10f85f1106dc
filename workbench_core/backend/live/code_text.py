"""Finds where the user's classes and functions come from, and their text, even in a notebook."""

import ast
import inspect
import linecache
import site
import sys
import sysconfig
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType

from workbench_core.locations import PACKAGE


def file_of_users_module(module: ModuleType | None) -> Path | None:
    """The file of a module that a worker can import, unless it belongs to an installed library."""
    file = getattr(module, "__file__", None)
    if file is None or not is_importable(module):
        return None
    path = Path(file).absolute()
    return None if any(path.is_relative_to(folder) for folder in _library_folders()) else path


@cache
def _library_folders() -> list[str]:
    installed = [*site.getsitepackages(), site.getusersitepackages()]
    return [sysconfig.get_path("stdlib"), *installed, str(PACKAGE)]


def is_importable(module: ModuleType | None) -> bool:
    """False for the running script or notebook, and for a module that was loaded by its path."""
    if module is None or module.__name__ == "__main__":
        return False
    top = module.__name__.partition(".")[0]
    return any(finder.find_spec(top, None) for finder in sys.meta_path)


def texts_of(definitions: Iterable[type | FunctionType]) -> dict[str, str]:
    """The text of each definition by its name, wherever Python has kept the text."""
    definitions = list(definitions)
    classes = tuple(f"{each.__qualname__}." for each in definitions if isinstance(each, type))
    texts: dict[str, str] = {}
    for definition in definitions:
        name = definition.__qualname__
        if name.startswith(classes):  # Its class's text holds it.
            continue
        with suppress(OSError, TypeError, SyntaxError):
            text = textwrap.dedent(_text_of(definition))
            if text not in texts.values():
                texts[name if name not in texts else f"{name} {len(texts)}"] = text
    return dict(sorted(texts.items()))


def _text_of(definition: type | FunctionType) -> str:
    """`inspect` finds no class in a notebook, but each of its methods knows its cell and line."""
    if isinstance(definition, type):
        for method in vars(definition).values():
            if inspect.isfunction(method) and (text := _class_around(method, definition.__name__)):
                return text
    return inspect.getsource(definition)


def _class_around(method: FunctionType, name: str) -> str:
    code = inspect.unwrap(method).__code__
    lines = linecache.getlines(code.co_filename)
    for number in reversed(range(min(code.co_firstlineno, len(lines)))):
        words = lines[number].replace("(", " ").replace(":", " ").split()
        if words[:2] == ["class", name]:
            return "".join(inspect.getblock(lines[number:]))
    return ""


def changed_definitions(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """The names whose code differs. Comments and layout do not count.

    Lambdas are left out, since the text of one is that of the whole line that it stands in.
    """
    shared = [name for name in before if name in now and "<lambda>" not in name]
    return [name for name in shared if _without_layout(before[name]) != _without_layout(now[name])]


def _without_layout(text: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError):
        return ast.unparse(ast.parse(text))
    return text
