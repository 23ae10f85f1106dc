"""The confusion matrix names its rows and columns, however many classes there are."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from app.panels.runs.confusion import ConfusionMatrix
from tests.app.driver import LEFT


def matrix_of(qtbot, names):
    matrix = ConfusionMatrix(for_paper=lambda: None)
    qtbot.addWidget(matrix)
    matrix.resize(540, 460)
    matrix.show()
    matrix.show_counts((np.eye(len(names), dtype=int) * 50 + 1).tolist(), names)
    return matrix


@pytest.mark.parametrize("count", [2, 10, 100])
@pytest.mark.parametrize("pattern", ["gull {}", "Black-headed gull in its winter plumage, no. {}"])
def test_every_column_and_row_has_a_name_of_its_own(qtbot, count, pattern):
    names = [pattern.format(number) for number in range(count)]
    matrix = matrix_of(qtbot, names)
    assert matrix.across.isVisible() == matrix.down.isVisible() == (count == 100)
    for bar, named in ((matrix.across, matrix.named_columns), (matrix.down, matrix.named_rows)):
        seen = named()
        while bar.value() < bar.maximum():
            bar.setValue(bar.value() + bar.pageStep())
            seen |= named()
        assert sorted(seen) == list(range(count))
        assert all(text[:4] == pattern[:4] and text.endswith(f" {i}") for i, text in seen.items())


def test_a_cell_is_chosen_by_the_pointer_or_the_keys_wherever_it_has_scrolled_to(qtbot):
    matrix = matrix_of(qtbot, [f"class {number}" for number in range(100)])
    chosen = []
    matrix.clicked.connect(lambda *cell: chosen.append(cell))
    matrix.across.setValue(matrix.across.maximum())
    qtbot.mouseClick(matrix, LEFT, pos=matrix.cell(3, 98).center().toPoint())
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Right, *[Qt.Key.Key_Down] * 60):
        qtbot.keyClick(matrix, key)
    assert chosen[:3] == [(3, 98), (3, 99), (3, 99)] and chosen[-1] == (63, 99)
    assert 63 in matrix.named_rows()

    matrix.fit_all(True)
    assert not matrix.across.isVisible() and 5 < len(matrix.named_columns()) < 50
    qtbot.mouseClick(matrix, LEFT, pos=matrix.cell(99, 0).center().toPoint())
    assert chosen[-1] == (99, 0)
