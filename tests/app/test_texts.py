"""Text data in the window: dropping it, importing a model for it, and classifying it."""

import os
import time

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from app.panels.editor.controller import EditorController
from app.panels.editor.import_dialog import ImportDialog
from app.panels.editor.model_panel import ModelPanel
from app.panels.editor.opening import OpeningProgress, bytes_arriving
from app.state.column_uses import TEXT
from tests.support.hugging_face import write_distilbert
from tests.support.tasks import write_reviews
from workbench_core import open_run
from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.experiment.files import load_template
from workbench_core.spec.experiment.fine_tuning_rate import rate_advice
from workbench_core.spec.experiment.formatting import describe_evidence


def fine_tune(driver, model, reviews):
    """Drop the texts on the start page, import the model, tick LoRA, and train for four steps."""
    window = driver.open_window()
    workbench, panels = window.workbench, window.panels
    workbench.navigation.switch("Start")
    driver.drop(window, reviews)
    driver.wait(lambda: workbench.reading.other_task == "text_classification")
    driver.click(panels["Data"].switch_task)
    workbench.navigation.switch("Monitor")
    editor = panels.get(EditorController)
    editor.choose_import()
    driver.qtbot.keyClicks(editor.import_dialog.search, model)
    assert editor.import_dialog.pretrained.isChecked()
    driver.qtbot.keyClick(editor.import_dialog.search, Qt.Key.Key_Return)
    small = {"train.steps": 4, "train.batch_size": 4, "data.context": 24}
    workbench.document.edit(small | {"train.device": "cpu", "train.threads": 1}, "")
    driver.wait(editor.model.problem.text)
    assert editor.model.problem.text().startswith("A learning rate of 0.003 may undo")
    assert "model.classifier" in {
        editor.model.graph.boxes[key].layer for key in editor.model.graph.nodes
    }
    driver.click(editor.model.fix)
    driver.wait(lambda: not editor.model.problem.text())
    assert workbench.document.experiment.train.lr == 5e-5
    assert not editor.opening.isVisible()
    driver.qtbot.keyClicks(panels["Tricks"].search, "lora")
    driver.tick(panels["Tricks"].toggles["lora"].box)
    driver.press("train")
    feed = driver.wait_for_the_end()
    assert feed.status == "finished", feed.error
    assert feed.experiment.models["main"].source == f"hf:{model.removeprefix('hf:')}"
    lora = open_run(feed.path).tricks["lora"]
    print(lora["evidence"])
    assert lora["effective"] and 0 < lora["evidence"]["share_of_weights_trained"] < 0.5
    shown = panels["Tricks"].toggles["lora"].evidence.text()
    assert f"trained: {100 * lora['evidence']['share_of_weights_trained']:.3g}%" in shown
    driver.check_screen("fine-tuned")
    return workbench, panels


@pytest.mark.slow
def test_a_saved_model_is_fine_tuned_and_then_classifies_typed_text(driver, tmp_path):
    folder = write_distilbert(tmp_path / "tiny")
    reviews = write_reviews(tmp_path / "reviews.csv", 60)
    workbench, panels = fine_tune(driver, str(folder), reviews)
    written = dict(line.split(",") for line in reviews.read_text().splitlines())
    _, *rows = panels["Batch"].other_pages["texts"].cells
    assert {label for text, label, *_ in rows if "good" in text} == {"positive"}
    assert workbench.reading.columns.use_of("text") == TEXT
    assert panels["Data"].corrections.fields["data.tokenizer"].isVisibleTo(panels["Data"])

    driver.click(panels["Batch"].try_text)
    predict = panels["Predict"]
    driver.qtbot.keyClicks(predict.sentence.text, "a <b>good film")
    driver.qtbot.keyClick(predict.sentence.text, Qt.Key.Key_Return)
    driver.wait(predict.table.rowCount)
    text, *classes = predict.table.cells[1][:3]
    assert text == "a <b>good film"
    assert {each.split()[-1] for each in classes} == {"negative", "positive"}

    evaluation = panels["Evaluation"]
    evaluation.evaluate.click()
    driver.wait(lambda: evaluation.evaluation)
    mistakes = evaluation.tabs.mistakes
    (row, column), *_ = (
        (row, column)
        for row, counts in enumerate(evaluation.evaluation.confusion)
        for column, count in enumerate(counts)
        if count
    )
    mistakes.matrix.clicked.emit(row, column)
    driver.wait(mistakes.rows.rowCount)
    assert all(written[text] == label for text, label, *_ in mistakes.rows.cells[1:])


@pytest.mark.exhaustive
def test_distilbert_is_fine_tuned_from_the_window(driver, tmp_path):
    reviews = write_reviews(tmp_path / "reviews.csv", 60)
    fine_tune(driver, "hf:distilbert/distilbert-base-uncased", reviews)


@pytest.mark.slow
def test_a_dropped_text_file_or_folder_leads_to_a_language_model(driver, headless, tmp_path):
    for name in ("one", "two"):
        lines = (f"This is line {number} of book {name}.\n" for number in range(200))
        (tmp_path / "books").mkdir(exist_ok=True)
        (tmp_path / "books" / f"{name}.txt").write_text("".join(lines))
    headless.analysis.start()
    for source in (tmp_path / "books" / "one.txt", tmp_path / "books"):
        headless.document.replace(load_template("starter"), None)
        headless.data_commands.take_dropped([source])
        driver.wait(lambda: headless.reading.other_task)
        assert headless.reading.other_task == "language_model"
        headless.reading.switch_task()
        driver.wait(lambda: headless.reading.summary or headless.reading.refusal)
        assert {"tokenizer", "context"} <= headless.reading.options
        assert "channels_last" not in headless.document.experiment.tricks
        assert headless.navigation.has_writing


def test_the_import_dialog_takes_a_name_on_the_hub_or_a_folder(qtbot, tmp_path):
    qtbot.addWidget(parent := QWidget())
    dialog = ImportDialog(parent)
    dialog.show_names(["hf:distilbert/distilgpt2"])

    def offered(text):
        dialog.search.setText(text)
        return [dialog.list.item(row).text() for row in range(dialog.list.count())]

    assert offered("hf:someone/model") == ["hf:someone/model"]
    assert dialog.values("model") == {"model": {"source": "hf:someone/model"}}
    assert offered("hf:distilbert/distil") == ["hf:distilbert/distilgpt2", "hf:distilbert/distil"]
    assert offered(f"hf:{tmp_path}") == [] and "has no config.json" in dialog.message.text()
    (tmp_path / "config.json").write_text("{}")
    assert offered(str(tmp_path)) == [f"hf:{tmp_path}"] and dialog.own_code.isHidden()


@pytest.mark.parametrize(("tokenizer", "is_shown"), [("auto", True), ("hf:other/name", False)])
def test_a_misspelt_model_is_explained_in_the_model_panel(qtbot, headless, tokenizer, is_shown):
    values = {"model": {"source": "hf:mis/spelt"}, "data.tokenizer": tokenizer}
    headless.document.replace(load_template("text-classification").with_values(values), None)
    qtbot.addWidget(panel := ModelPanel(headless.document))
    panel.show_error(InputError("There is no such model.", "data.tokenizer"))
    assert (panel.problem.text() == "There is no such model.") == is_shown
    assert ("The Data panel says" in panel.summary.text()) != is_shown


@pytest.mark.parametrize(
    ("values", "advised"),
    [
        ({}, 5e-5),
        ({"train.lr": 1e-4}, None),
        ({"tricks.lora": True}, None),
        ({"tricks.freeze": True}, None),
        ({"model.pretrained": False}, None),
        ({"model": {"source": "text-transformer"}}, None),
    ],
)
def test_a_lower_rate_is_advised_only_where_pretrained_weights_train(values, advised):
    imported = load_template("text-classification").with_values({"model": {"source": "hf:a/b"}})
    advice = rate_advice(imported.with_values(values), "main")
    assert (advice and advice.remedy.values["train.lr"]) == advised


def test_evidence_shows_shares_in_percent_and_groups_the_digits_of_large_counts():
    evidence = {"share_of_weights_trained": 0.018592, "parameters_frozen": 66362880, "size": 1024}
    assert describe_evidence(evidence) == (
        "share of weights trained: 1.86%; parameters frozen: 66,362,880; size: 1024"
    )


def test_a_models_own_code_is_asked_about(driver, headless, prompts, tmp_path):
    (tmp_path / "config.json").write_text('{"auto_map": {"AutoModelForCausalLM": "net.Net"}}')
    (tmp_path / "net.py").write_text("class Net: pass")
    headless.document.edit({"model": {"source": f"hf:{tmp_path}"}}, "")
    driver.wait(lambda: prompts.asked_to_run)
    assert prompts.asked_to_run == [tmp_path / "net.py"]
    assert not headless.checks.check_document()


def test_only_the_models_unfinished_files_count_as_its_download(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name, file, size in (("a--b", "1.incomplete", 5), ("a--b", "2", 7), ("c--d", "3", 9)):
        blobs = tmp_path / f"models--{name}" / "blobs"
        blobs.mkdir(parents=True, exist_ok=True)
        (blobs / file).write_bytes(bytes(size))
    cancelled = tmp_path / "models--a--b" / "blobs" / "4.incomplete"
    cancelled.write_bytes(bytes(11))
    os.utime(cancelled, (since := time.time() - 10, since - 1))
    assert bytes_arriving(["hf:a/b"], since) == 5
    assert bytes_arriving(["hf:c/d"], since) is None


def test_a_cancelled_download_shows_its_progress_when_it_is_tried_again(
    qtbot, headless, monkeypatch
):
    monkeypatch.setattr("app.panels.editor.opening._POLL_MS", 1)
    qtbot.addWidget(progress := OpeningProgress(headless))
    headless.document.edit({"model": {"source": "hf:a/b"}}, "")
    qtbot.waitUntil(progress.isVisible)
    headless.analysis.shapes_inferred.emit(Cancelled("Cancelled."))
    assert not progress.isVisible()
    headless.document.edit({"seed": 1}, "")
    qtbot.waitUntil(progress.isVisible)
