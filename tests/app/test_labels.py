"""Judging suspects and duplicates in the window, and selecting samples on the map."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt

from app.panels.labels.panels import DuplicatesPanel, EmbeddingsPanel, SuspectsPanel
from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.listed_samples import listed_samples
from workbench_core.backend.engine.session import Session
from workbench_core.spec.experiment.corrections import read_corrections

LEFT = Qt.MouseButton.LeftButton
MISFILED = {"train/dark/20.png", "train/light/20.png"}


@pytest.fixture(scope="module")
def shades(tmp_path_factory):
    """Dark and light images. One of each is in the wrong folder, and one is in both splits."""
    folder = tmp_path_factory.mktemp("shades")
    draws = np.random.default_rng(0)
    for split, count in (("train", 21), ("val", 6)):
        for name in ("dark", "light"):
            (folder / split / name).mkdir(parents=True)
            for number in range(count):
                file = f"{split}/{name}/{number}.png"
                low = 150 if (name == "light") != (file in MISFILED) else 0
                pixels = draws.integers(low, low + 100, (16, 16), np.uint8)
                Image.fromarray(pixels).save(folder / file)
    Image.open(folder / "train/dark/0.png").resize((32, 32)).save(folder / "val/dark/copy.png")
    train = {"steps": 10, "batch_size": 8, "device": "cpu", "threads": 1}
    data = {"source": str(folder), "image_size": 16}
    return Experiment.from_table({"data": data, "model": {"source": "mlp"}, "train": train})


def decisions(workbench):
    rows = read_corrections(workbench.document.experiment.data.corrections_file)
    return {row.sample: (row.action, row.label) for row in rows}


def test_decisions_are_undone_and_keep_the_rows_that_the_user_wrote(headless, shades, tmp_path):
    document, corrections = headless.document, headless.corrections
    document.replace(shades, tmp_path / "shades.toml")
    first, second = listed_samples(dataset_of(shades), np.array([0, 1]))
    corrections.exclude([first])
    file = document.experiment.data.corrections_file
    assert file.parent == tmp_path
    with file.open("a") as text:
        text.write(f"{second.path},exclude,,,,blurred\nval/dark/1.png,exclude\n")
    corrections.reload()
    by_hand = decisions(headless)

    corrections.relabel([first, second], ["light", "dark"])
    assert decisions(headless) == {
        "val/dark/1.png": ("exclude", ""),
        first.sample: ("relabel", "light"),
        second.sample: ("keep", ""),
    }
    assert corrections.row_for(second).note == "blurred"
    document.history.undo()
    assert decisions(headless) == by_hand
    document.history.undo()
    assert document.experiment == shades and len(read_corrections(file)) == 2
    document.history.redo()
    assert decisions(headless) == by_hand

    file.write_text("path,label\n")
    corrections.exclude([first])
    assert file.read_text() == "path,label\n" and document.history.index() == 1


@pytest.mark.slow
def test_suspects_duplicates_and_the_map(driver, qtbot, shades, small, tmp_path):
    Session(tmp_path / "run.h5").start(shades)
    window = driver.open_window(small)
    workbench = window.workbench
    workbench.open_run(tmp_path / "run.h5")
    driver.wait(lambda: workbench.runs.shown.experiment)

    workbench.navigation.show_panel("Suspects")
    review = window.panels.get(SuspectsPanel).contents
    driver.click(review.search)
    driver.wait(lambda: review.pictures.pictures)
    assert {each.sample for each in review.suspects} == MISFILED
    first, second = review.suspects
    assert review.pictures.pictures[0].name == first.path
    assert not review.exclude.isEnabled() and "other data" in review.footer.text()
    driver.click(review.adopt)
    workbench.navigation.show_panel("Suspects")
    qtbot.keyClick(review.table, Qt.Key.Key_R)
    driver.click(review.exclude)
    expected = {first.sample: ("relabel", first.suggested), second.sample: ("exclude", "")}
    assert decisions(workbench) == expected and review.decision_on(second) == "Excluded"
    driver.check_screen("suspects")
    driver.press("undo")
    assert review.decision_on(second) == "" and len(decisions(workbench)) == 1

    workbench.navigation.show_panel("Embeddings")
    explorer = window.panels.get(EmbeddingsPanel).contents
    explorer.projection.setCurrentText("PCA")
    driver.click(explorer.draw)
    driver.wait(lambda: explorer.map)
    driver.check_screen("embeddings")
    assert list(explorer.plot.legend.pens) == ["dark", "light"]
    plot, points = explorer.plot, explorer.map.points
    places = [plot.getViewBox().mapViewToScene(QPointF(each.x, each.y)) for each in points]
    pixels = np.array([plot.mapFromScene(place).toTuple() for place in places])
    light = pixels[[each.label == 1 for each in points]]
    qtbot.mousePress(plot.viewport(), LEFT, pos=QPoint(*(light.min(axis=0) - 3).tolist()))
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=QPoint(*(light.max(axis=0) + 3).tolist()))
    driver.wait(lambda: len(explorer.pictures.pictures) == 6)
    assert all("light" in each.name.split("val")[-1] for each in explorer.pictures.pictures)
    qtbot.mouseClick(plot.viewport(), LEFT, pos=QPoint(*pixels[3].tolist()))
    assert explorer.selection == [points[3]]

    workbench.navigation.show_panel("Duplicates")
    pairs = window.panels.get(DuplicatesPanel).contents
    driver.click(pairs.search)
    driver.wait(lambda: len(pairs.pictures.pictures) == 2)
    driver.click(pairs.exclude_second)
    assert decisions(workbench)["val/dark/copy.png"] == ("exclude", "")
    driver.check_screen("duplicates")
    driver.wait(
        lambda: workbench.reading.summary and workbench.reading.summary.samples["val"] == 12
    )
