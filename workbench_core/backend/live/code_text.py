"""Finds where the user's classes and functions come from, and their text, even in a notebook."""

import ast
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from workbench_core.spec.experiment.live import LiveRecord
from workbench_core.spec.experiment.own_code.modules import is_file, is_library


def own_file(module: ModuleType | None) -> Path | None:
    """A module's Python file, unless it belongs to an installed library."""
    # `getattr` would wake the modules that libraries load lazily.
    name = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(name, str) or not name.endswith(".py") or _is_in_library(name):
        return None
    return Path(name).absolute() if is_file(Path(name)) else None


@cache
def _is_in_library(file: str) -> bool:
    """Each call of the API asks this of thousands of modules."""
    return is_library(Path(file))


def file_of_users_module(module: ModuleType | None) -> Path | None:
    """The file of a module of the user's that a worker will import."""
    file = own_file(module)
    return file if file and is_importable(module) else None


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


def changed_code(before: LiveRecord, now: LiveRecord) -> list[str]:
    """The definitions that differ in more than comments and layout, and the files that differ.

    Lambdas are left out, since the text of one is that of the whole line that it stands in.
    """
    changed = []
    for name, text in before["code"].items():
        is_same = _without_layout(text) == _without_layout(now["code"].get(name, text))
        if not is_same and "<lambda>" not in name:
            changed.append(name)
    for file, digest in before["files"].items():
        if now["files"].get(file, digest) != digest:
            changed.append(file)
    return changed


def _without_layout(text: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError):
        return ast.unparse(ast.parse(text))
    return text


def stale_files(definitions: Iterable[type | FunctionType]) -> list[Path]:
    """The files in which one of these functions has been edited since the file was imported."""
    functions = []
    for definition in definitions:
        members = vars(definition).values() if isinstance(definition, type) else [definition]
        functions += [each for each in members if inspect.isfunction(each)]
    stale = []
    for function in functions:
        file = file_of_users_module(sys.modules.get(function.__module__))
        if file is None or file in stale or Path(function.__code__.co_filename).absolute() != file:
            continue
        with suppress(OSError, SyntaxError, ValueError):
            if _essence(function.__code__) not in _functions_in(file.read_bytes()):
                stale.append(file)
    return stale


@lru_cache(maxsize=8)
def _functions_in(source: bytes) -> list[object]:
    found = [compile(source, "", "exec", dont_inherit=True)]
    for code in found:  # The list grows as the loop goes.
        found += [each for each in code.co_consts if isinstance(each, CodeType)]
    return list(map(_essence, found))


def _essence(code: CodeType) -> object:
    """What a function does, without the lines that it stands on."""
    constants = [_essence(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_name, code.co_code, code.co_names, constants
