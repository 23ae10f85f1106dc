"""Exported files are written whole or not at all, and a table's text stays text."""

import csv

import pytest

from workbench_core import InputError
from workbench_core.store.outputs import creating
from workbench_core.store.tables import save_table


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="Cannot write"), creating(path, replace=True) as temporary:
        temporary.write_text("half")
        raise OSError("the disk is full")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="already exists"):
        save_table(path, [["new"]])
    save_table(path, [["new"]], replace=True)
    assert path.read_text() == "new\n"


def test_text_that_starts_like_a_formula_is_escaped_in_csv_but_numbers_are_not(tmp_path):
    save_table(tmp_path / "table.csv", [["=1+1", "@name", "-1.5", -2, "-"]])
    (cells,) = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert cells == ["'=1+1", "'@name", "-1.5", "-2", "-"]


def test_a_latex_table_aligns_numbers_to_the_right(tmp_path):
    save_table(tmp_path / "table.tex", [["Run", "Score"], ["a_b", 0.123456], ["c", None]])
    lines = (tmp_path / "table.tex").read_text().splitlines()
    assert lines[1] == r"\begin{tabular}{lr}"
    assert lines[5:7] == [r"a\_b & 0.1235 \\", r"c &  \\"]
