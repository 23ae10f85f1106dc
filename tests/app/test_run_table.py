"""The columns of the table of runs."""

from pathlib import Path

from PySide6.QtCore import Qt

from app.panels.runs.run_table import RunTable
from workbench_core.client.library import RunSummary


def summary(name, settings):
    return RunSummary(Path(f"{name}.h5"), 0, name, "finished", settings=settings)


def test_settings_that_differ_get_columns_that_sort_as_numbers(headless, qtbot):
    table = RunTable(headless)
    qtbot.addWidget(table)
    model, header = table.view.model(), table.view.horizontalHeader()
    runs = [summary(f"size {size}", {"seed": 0, "train.batch_size": size}) for size in (16, 100, 9)]
    headless.library.folder_listed.emit(runs)
    assert "seed" not in model.fields
    header.setSortIndicator(model.fields.index("train.batch_size"), Qt.SortOrder.AscendingOrder)
    assert [run.name for run in table.runs] == ["size 9", "size 16", "size 100"]

    # Another column appears in front of it, and the order and the selection stay.
    table.view.selectRow(1)
    others = [summary(f"rate {n}", {"train.lr": n, "train.batch_size": 100}) for n in range(4)]
    headless.library.folder_listed.emit([*runs, *others])
    assert model.fields.index("train.lr") < model.fields.index("train.batch_size")
    assert model.fields[header.sortIndicatorSection()] == "train.batch_size"
    assert [run.name for run in table.selected_runs] == ["size 16"]

    table.search.setText("rate")
    headless.library.selection_requested.emit([runs[1].path])
    assert headless.library.selection == [runs[1].path] and not table.search.text()


def test_the_menu_drops_a_runs_checkpoints(driver, workbench, panels, fit, home):
    path = home / "runs" / "large.h5"
    path.parent.mkdir(parents=True, exist_ok=True)
    fit({"model.source": "mlp", "train.steps": 1}).path.rename(path)
    before = path.stat().st_size
    workbench.navigation.switch("Compare")
    workbench.library.refresh()
    table = panels["All runs"]
    driver.wait(lambda: table.runs)
    table.view.selectAll()
    driver.will_answer("Yes")
    next(each for each in table.menu.actions() if "checkpoints" in each.text()).trigger()
    driver.wait(lambda: "freed" in table.message.text())
    assert path.stat().st_size < before / 3


def scored(name, metric, value):
    return RunSummary(Path(f"{name}.h5"), 0, name, "finished", metric=metric, value=value)


def column_of(table, field):
    model = table.view.model()
    column = model.fields.index(field)
    cells = [model.data(model.index(row, column)) for row in range(model.rowCount())]
    return model.headerData(column, Qt.Orientation.Horizontal), cells


def test_a_sweeps_rows_differ_and_every_score_names_its_metric(headless, qtbot):
    table = RunTable(headless)
    qtbot.addWidget(table)
    sweep = [scored(f"Net (train.lr={n}, seed=0)", "val/accuracy", n / 4) for n in (1, 3)]
    headless.library.folder_listed.emit(sweep)
    assert column_of(table, "name") == ("Name", ["lr=1", "lr=3"])
    assert column_of(table, "value") == ("Accuracy", ["25.00%", "75.00%"])

    headless.library.folder_listed.emit([*sweep, scored("Masks", "val/miou", 0.5)])
    table.view.horizontalHeader().setSortIndicator(1, Qt.SortOrder.AscendingOrder)
    assert column_of(table, "name")[1] == ["Net (lr=1)", "Net (lr=3)", "Masks"]
    scores = ["25.00% accuracy", "75.00% accuracy", "0.5 mIoU"]
    assert column_of(table, "value") == ("Score", scores)
