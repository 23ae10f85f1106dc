"""Rules about the source tree that import-linter's layers cannot express."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("app", "workbench_core")
MOST_UNTYPED_DICTIONARIES = 80


def find_import_circle(*packages):
    """Returns the modules of one circle, or None. Imports in functions and for types count."""
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other_in_a_circle():
    assert find_import_circle(*PACKAGES) is None


@pytest.mark.parametrize("header", ["if TYPE_CHECKING:", "def later():"])
def test_a_circle_is_found_even_if_it_never_runs_on_import(tmp_path, monkeypatch, header):
    package = tmp_path / "circular"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "first.py").write_text("import circular.second\n")
    (package / "second.py").write_text(f"{header}\n    import circular.first\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(find_import_circle("circular")) == {"circular.first", "circular.second"}


def test_untyped_dictionaries_stay_rare():
    """What crosses a process boundary or reaches a user needs a type of its own."""
    lines = []
    for package in PACKAGES:
        for path in (ROOT / package).rglob("*.py"):
            for line in path.read_text("utf-8").splitlines():
                if "dict[str, Any]" in line:
                    lines.append(f"{path.relative_to(ROOT)}: {line.strip()}")
    assert len(lines) <= MOST_UNTYPED_DICTIONARIES, "\n".join(lines)
