"""Lists the classes and functions that a file offers, without running it."""

import ast
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment.own_code.layout import Layout, layout_of
from workbench_core.spec.experiment.own_code.modules import INIT, is_library, module_file

_Definition = ast.ClassDef | ast.FunctionDef
_NOT_MODELS = ("Dataset", "DataLoader", "Sampler", "Enum", "Exception", "Error", "NamedTuple")


def models_in(path: Path) -> list[str]:
    """The public classes and functions that may make a model, defined in a file or re-exported."""
    offered = _offered(path)
    return [name for name, definition in offered.items() if _may_be_model(definition)] or [*offered]


def _may_be_model(definition: _Definition) -> bool:
    if isinstance(definition, ast.FunctionDef):
        return any(isinstance(node, ast.Return) and node.value for node in ast.walk(definition))
    bases = [ast.unparse(base).partition("[")[0] for base in definition.bases]
    return bool(bases) and not any(base.endswith(_NOT_MODELS) for base in bases)


def _offered(path: Path) -> dict[str, _Definition]:
    try:
        definitions = _definitions(path, layout_of(path), (path,))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check it.") from None
    return {name: each for name, each in definitions.items() if not name.startswith("_")}


def _definitions(file: Path, layout: Layout, visiting: tuple[Path, ...]) -> dict[str, _Definition]:
    try:
        statements = ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Fix the file.") from None
    found: dict[str, _Definition] = {}
    for statement in statements:
        match statement:
            case ast.ClassDef() | ast.FunctionDef():
                found[statement.name] = statement
            case ast.Assign([ast.Name(name)], ast.Name(other) | ast.Call(_, [ast.Name(other)])):
                if other in found:  # Another name for it, or a `partial` of it.
                    found[name] = found[other]
            case ast.ImportFrom():
                source = _imported_file(statement, file, layout)
                if source is None or source in visiting:
                    continue
                theirs = _definitions(source, layout, (*visiting, source))
                for alias in statement.names:
                    if alias.name == "*":
                        found |= theirs
                    elif alias.name in theirs:
                        found[alias.asname or alias.name] = theirs[alias.name]
    return found


def _imported_file(statement: ast.ImportFrom, file: Path, layout: Layout) -> Path | None:
    if not statement.level:
        folder = None if is_library(file) else layout.folder_of(str(statement.module))
        return folder and module_file(folder, str(statement.module))
    package = file.parents[min(statement.level, len(file.parents)) - 1]
    return module_file(package, statement.module or INIT.removesuffix(".py"))
