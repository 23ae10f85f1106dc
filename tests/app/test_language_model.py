"""The monitor of a language model, and its prompt."""

import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QTextCursor

from app.panels.lessons.data_glimpse import DataGlimpseView
from app.panels.monitor.attention import TokenGrid
from app.widgets.basic import Line
from app.widgets.passages import Passage, PassageView
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT
from tests.app.figure_saving import save_as
from workbench_core import Experiment
from workbench_core.lessons.setup import DataGlimpse
from workbench_core.lessons.text.tokens import visible_token
from workbench_core.lessons.words import ENGLISH
from workbench_core.spec.protocol.samples import Cell, ShownSample
from workbench_core.store.run import read_contents

TEXT = "".join(f"the <b>cat</b> {number}\nگربه روی $فرش$ نشست.\n" for number in range(60))


@pytest.fixture
def run(fit, tmp_path):
    file = tmp_path / "cats.txt"
    file.write_text(TEXT, "utf-8")
    tiny = {
        "model.nodes.embed.width": 16,
        "model.nodes.blocks.repeat": 2,
        "model.nodes.blocks.attention.heads": 2,
    }
    table = {
        "task": "language_model",
        "task_options": {"prompt": "the <b>", "length": 20, "spot_checks": 3},
        "data": {"source": str(file), "context": 24},
        "train": {"steps": 6, "batch_size": 8, "device": "cpu", "threads": 1},
    }
    return fit(tiny, base=Experiment.from_table(table))


def test_the_monitor_shows_what_it_wrote_and_continues_a_prompt(driver, workbench, panels, run):
    assert not panels["Writing"].isVisible()
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    tables = read_contents(run.path).tables
    assert not panels["Batch"].isVisible() and "tokens/s" in driver.window.status.text.text()
    _, perplexities = panels["Curves"].plots["score"].line_data("val")
    assert perplexities[-1] == pytest.approx(np.exp(run.metrics["val/loss"]))
    assert "tokens_per_second" in panels["Curves"].score.texts()

    writing = panels["Writing"]
    texts = [cell.decode() for cell in tables["images/samples"]["text"]]
    assert [each.continuation for each in writing.earlier.passages] == texts[:-1] != []
    assert writing.newest.toPlainText().endswith(f"\nthe <b>{texts[-1]}")

    attention, recorded = panels["Attention"], tables["images/attention"]
    for choice in (attention.layer, attention.head):
        driver.qtbot.keyClick(choice, Qt.Key.Key_Down)
    assert (recorded["layer"][-1], recorded["head"][-1]) == (1, 1)
    tokens = "".join(json.loads(recorded["tokens"][-1]))
    assert "".join(attention.grid.tokens) == tokens.replace(" ", "␣").replace("\n", "↵")
    expected = recorded["weights"][-1, : len(tokens), : len(tokens)] / 255
    assert np.allclose(attention.grid.weights, expected)
    driver.check_screen("language-model")

    workbench.playback.rewind(1)
    driver.wait(lambda: workbench.redraws.idle)
    assert writing.newest.toPlainText().endswith(texts[0]) and not writing.earlier.isVisible()
    assert np.allclose(attention.grid.weights * 255, recorded["weights"][3, :24, :24])

    driver.click(writing.try_prompt)
    form = panels["Prompt"].form
    form.prompt.setPlainText("the cat 1\nگربه ")
    form.length.setValue(30)
    for count, button in enumerate((form.write, form.another), 1):
        driver.click(button)
        driver.wait(lambda: not workbench.prompting.is_waiting)
        assert len(form.continuations.passages) == count, form.message.text()
    second, first = form.continuations.passages
    assert first.prompt == second.prompt == "the cat 1\nگربه "
    assert len(first.continuation) == 30 and first.continuation != second.continuation


@pytest.mark.slow
def test_attention_is_saved_and_another_run_brings_the_batch_back(
    driver, workbench, panels, run, fit, tmp_path
):
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    driver.click(panels["Attention"].save)
    save_as(driver, tmp_path / "attention.svg")
    assert "Layer 1, head 1, at step 6" in (tmp_path / "attention.svg").read_text("utf-8")
    workbench.open_run(fit({"train.steps": 1}).path)
    driver.wait_for_the_end()
    assert panels["Batch"].isVisible() and not panels["Attention"].isVisible()
    assert "not of a language model" in workbench.prompting.why_unavailable


def test_a_passage_reads_in_its_own_direction_with_only_its_prompt_shaded(qtbot):
    view = PassageView("Samples")
    qtbot.addWidget(view)
    view.show_passages([Passage("Step 1", "GPT می‌", "نویسد\n12.\x00")], LIGHT)
    assert view.toPlainText() == "Step 1\nGPT می‌نویسد\n12.\ufffd"
    blocks = [view.document().findBlockByNumber(number) for number in range(3)]
    is_right_to_left = [each.textDirection() == Qt.LayoutDirection.RightToLeft for each in blocks]
    assert is_right_to_left == [False, True, True]
    cursor, shaded = QTextCursor(view.document()), ""
    for position, character in enumerate(view.toPlainText(), 1):
        cursor.setPosition(position)
        if character != "\n" and cursor.charFormat().background().style() != Qt.BrushStyle.NoBrush:
            shaded += character
    assert shaded == "GPT می‌"


@given(st.text(min_size=1, max_size=4))
def test_every_character_of_a_token_can_be_seen(token):
    shown = visible_token(token)
    assert len(shown) >= len(token)
    assert not any(unicodedata.category(each)[0] in "CZ" for each in shown)


def test_large_type_shows_fewer_tokens_and_still_says_how_to_read_them(qtbot):
    qtbot.addWidget(grid := TokenGrid())
    grid.resize(300, 300)
    grid.show_weights(list("a" * 32), np.eye(32), "Step 1")
    usual = grid.shown_count
    grid.setFont(QFont(grid.font().family(), 24))
    assert grid.shown_count < 0.6 * usual
    assert grid.readout.text().endswith(f"rows look at columns · {grid.shown_count} of 32 tokens")


def test_a_readout_that_is_too_long_ends_in_an_ellipsis(qtbot):
    qtbot.addWidget(line := Line())
    line.resize(120, 20)
    line.setText("val: perplexity 2.436, token accuracy 73.08%")
    painted = line.grab().toImage()
    line.setText(line.fontMetrics().elidedText(line.text(), Qt.TextElideMode.ElideRight, 120))
    assert painted == line.grab().toImage()


def test_a_lessons_glimpse_of_a_text_fits_a_narrow_column(qtbot):
    window = ShownSample(name="a", split="train", cells=[Cell(name="Text", text="a kite " * 20)])
    qtbot.addWidget(view := DataGlimpseView())
    view.resize(220, 300)
    view.show_glimpse(DataGlimpse([window] * 8, [], (32,), 8, 1), ENGLISH)
    view.show()
    qtbot.wait(1)
    assert view.rows.columnWidth(0) <= view.rows.viewport().width()


def test_tabs_do_not_push_a_cells_text_out_of_sight(qtbot):
    qtbot.addWidget(table := TableView("Texts"))
    table.show_rows(["a", "b", "c"], [["", "\t\t-- Ibsen", ""]])
    assert table.sizeHintForColumn(1) < table.fontMetrics().horizontalAdvance("-- Ibsen" * 2)
