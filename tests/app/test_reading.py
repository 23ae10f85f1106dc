"""The Data panel states how the data was read, and corrects the guesses."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from app.widgets.long_note import LongNote
from tests.support.datasets import write_classes, write_image


def write_table(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def shown_fields(form):
    return {key for key, field in form.fields.items() if field.isVisible()}


def choose_use(panel, column, title):
    (row,) = [row for row in panel.columns.rows if row.isVisible() and row.column == column]
    row.use.setCurrentText(title)
    row.use.activated.emit(row.use.currentIndex())


@pytest.fixture
def use_data(driver, workbench):
    def use_data(source):
        workbench.document.edit({"data.source": source}, "")
        workbench.navigation.switch("Data")
        driver.wait(lambda: workbench.reading.summary or workbench.reading.refusal)

    return use_data


def test_a_columns_use_is_corrected_from_its_list_and_undone(
    driver, workbench, panels, use_data, tmp_path
):
    draws = np.random.default_rng(0)
    columns = {
        "id": range(60),
        "<b>port": draws.choice(["Cork", "Brest"], 60),
        "deck": draws.integers(1, 4, 60),
        "fare": draws.random(60).round(3),
        "label": draws.choice(["no", "yes"], 60),
    }
    use_data(write_table(tmp_path / "ship.csv", **columns))
    panel, reading = panels["Data"], workbench.reading
    assert {row.name.text(): row.use.currentText() for row in panel.columns.rows} == {
        "id": "Id",
        "<b>port": "Feature (words)",
        "deck": "Feature (numbers)",
        "fare": "Feature (numbers)",
        "label": "Label",
    }
    assert "2 classes: no, yes." in panel.summary.text()
    assert "data.image_size" not in shown_fields(panel.corrections)
    with_name = [label for label in panel.findChildren(QLabel) if "<b>" in label.text()]
    assert {label.textFormat() for label in with_name} == {Qt.TextFormat.PlainText}

    choose_use(panel, "<b>port", "Label")
    assert reading.summary is None
    driver.wait(lambda: "2 classes: Brest, Cork." in panel.summary.text())
    choose_use(panel, "deck", "Ignored")
    assert workbench.document.experiment.data.ignore_columns == ("deck",)
    driver.click(panel.forget)
    assert not reading.corrected
    driver.press("undo")
    assert set(reading.corrected) == {"label_column", "ignore_columns"}

    driver.wait(lambda: reading.other_model)
    driver.click(panel.switch_model)
    assert workbench.document.experiment.models["main"].source == "mlp"
    driver.check_screen("reading")


@pytest.mark.slow
def test_a_refused_table_lists_its_columns_beside_the_field_at_fault(
    driver, workbench, panels, use_data, tmp_path
):
    draws = np.random.default_rng(0)
    columns = {name: draws.choice(["red", "blue"], 40) for name in ("hat", "coat")}
    use_data(write_table(tmp_path / "clothes.csv", **columns, size=draws.random(40)))
    panel = panels["Data"]
    assert "data.label_column" in shown_fields(panel.corrections)
    assert "data.label_column" in panel.corrections.errors["data.label_column"].text()
    driver.wait(panel.columns.isVisible)
    choose_use(panel, "coat", "Label")
    driver.wait(lambda: "Label: coat." in panel.summary.text())
    assert not panel.refusal.text()


@pytest.mark.slow
def test_a_legacy_encoding_is_chosen_by_its_preview(driver, workbench, panels, use_data, tmp_path):
    rows = "".join(f"{number % 7},{('кот', 'пёс')[number % 2]}\n" for number in range(40))
    (tmp_path / "pets.csv").write_bytes(f"вес,label\n{rows}".encode("cp1251"))
    workbench.data_commands.take_dropped([tmp_path / "pets.csv"])
    chooser = panels["Data"].encodings
    driver.wait(chooser.isVisible)
    names = [preview.encoding for preview in workbench.reading.encodings]
    chooser.choice.setCurrentIndex(names.index("cp1251"))
    assert "пёс" in chooser.preview.text()
    driver.click(chooser.use)
    driver.wait(lambda: "2 classes: кот, пёс." in panels["Data"].summary.text())
    assert not chooser.isVisible()
    driver.wait(lambda: "40 usable samples" in panels["Audit"].message.text())


def test_one_click_switches_to_the_task_that_the_data_looks_like(
    driver, workbench, panels, use_data, tmp_path
):
    for number in range(12):
        write_image(tmp_path / "roads" / "images" / f"{number}.png")
        write_image(tmp_path / "roads" / "masks" / f"{number}.png", number % 2, mode="L")
    panel = panels["Data"]
    use_data(tmp_path / "roads")
    driver.wait(panel.switch_task.isVisible)
    assert panel.switch_task.text() == "Switch to Semantic segmentation"
    assert "data.ignore_index" not in shown_fields(panel.corrections)
    driver.click(panel.switch_task)
    driver.wait(lambda: workbench.reading.summary)
    experiment = workbench.document.experiment
    assert (experiment.task, experiment.data.source) == ("segmentation", str(tmp_path / "roads"))
    assert "data.ignore_index" in shown_fields(panel.corrections)
    assert not panel.switch_task.isVisible()
    assert (experiment.train.batch_size, experiment.train.lr) == (16, 0.01)
    driver.click(panel.lengthen_run)
    assert workbench.document.experiment.train.batch_size == 8
    assert not panel.lengthen_run.isVisible() and not panel.short_run.isVisible()


@pytest.mark.slow
def test_a_check_takes_the_refusal_away_once_the_files_are_mended(
    driver, panels, use_data, tmp_path
):
    panel = panels["Data"]
    use_data(tmp_path / "pets")
    assert "does not exist" in panel.form.errors["data.source"].text()
    assert not shown_fields(panel.corrections)
    driver.tick(panel.all_options)
    assert {"data.sheet", "data.layout"} <= shown_fields(panel.corrections)
    write_classes(tmp_path / "pets", {"cat": 6, "dog": 6})
    driver.click(panel.check)
    driver.wait(lambda: "2 classes: cat, dog." in panel.summary.text())
    assert not panel.form.errors["data.source"].text()
    assert "data.sheet" not in shown_fields(panel.corrections)


def test_a_long_list_of_warnings_says_how_many_there_are_and_opens(qtbot):
    note = LongNote("warnings", "caution")
    qtbot.addWidget(note)
    note.show_lines([f"Warning {number}." for number in range(12)])
    assert "Warning 11." not in note.text() and note.more.text() == "Show all 12 warnings"
    qtbot.keyClick(note.more, Qt.Key.Key_Space)
    assert note.text().count("Warning") == 12


@pytest.mark.slow
def test_predicting_warns_of_a_word_that_training_never_saw(
    driver, workbench, panels, fit, tmp_path
):
    ports = ["Cork", "Brest", "Cork"] * 20
    table = write_table(tmp_path / "ship.csv", port=ports, label=["no", "yes"] * 30)
    run = fit({"data.source": table, "model.source": "mlp", "train.steps": 2})
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    driver.drop(panels["Predict"], write_table(tmp_path / "new.csv", port=["Cork", "Vigo"]))
    driver.wait(panels["Predict"].save.isEnabled)
    assert "Vigo" in panels["Predict"].warnings.text()
