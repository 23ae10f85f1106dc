"""Looking at a cell must take time in proportion to its length."""

from workbench_core.backend.data.formats.numbers import looks_numeric


def test_a_whole_line_of_a_wide_table_is_no_number():
    """A pattern that backtracks would need hours for this, and so meet the tests' time limit."""
    assert not looks_numeric("0.25," * 400_000 + "label")
    assert all(map(looks_numeric, (".5", "-1,234.5", "1e-3")))
