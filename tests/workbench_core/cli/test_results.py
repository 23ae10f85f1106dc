"""The commands that score, export, label and list runs."""

import csv
import re
import shutil

import h5py
import numpy as np

from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.client.library import Library, read_curves
from workbench_core.store.labels import set_labels
from workbench_core.store.tables import save_table


def test_evaluate_agrees_with_the_runs_own_validation(fit, cli, tmp_path):
    run = fit()
    scores = cli("evaluate", run.path, "--json", "--out", tmp_path / "matrix.svg").json()
    keys = "split samples accuracy balanced_accuracy macro_f1 classes confusion worst"
    added = "curves intervals groups held_back chose_weights failure notes device device_warning"
    assert set(scores) == {*keys.split(), *added.split()}
    assert set(scores["intervals"]) == {"accuracy", "balanced_accuracy", "macro_f1"}
    for name, interval in scores["intervals"].items():
        assert 0 <= interval["low"] < scores[name] < interval["high"] <= 1
    assert scores["accuracy"] == run.metrics["val/accuracy"]
    assert np.sum(scores["confusion"]) == 50
    assert scores["worst"]
    assert all(mistake["label"] != mistake["prediction"] for mistake in scores["worst"])
    assert "Prediction" in (tmp_path / "matrix.svg").read_text()
    printed = cli("evaluate", run.path, "--out", tmp_path / "classes.csv").wait().out
    assert f"({scores['intervals']['accuracy']['low']:.2%} to " in printed
    assert "not the choice of seed" in printed
    first = next(csv.DictReader((tmp_path / "classes.csv").read_text().splitlines()))
    assert float(first["Recall high"]) == scores["classes"][0]["intervals"]["recall"]["high"]
    assert "On 50 validation samples" in printed and scores["worst"][0]["path"] in printed
    assert "no test split" in cli("evaluate", run.path, "--split", "test").wait(2).err


def test_tensorboard_reads_scalars_histograms_images_and_the_graph(fit, cli, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = fit({"tricks.histograms.every": 5})
    cli("export", run.path, "--to", "tensorboard", "--out", tmp_path / "events").wait()
    events = EventAccumulator(str(tmp_path / "events"), {"histograms": 0}).Reload()
    losses = [event.value for event in events.Scalars("train/loss")]
    np.testing.assert_allclose(losses, run.curve("train/loss")[1])
    assert [event.step for event in events.Histograms("gradients/conv2")] == [1, 5, 10]
    assert [event.step for event in events.Histograms("weights/conv2.weight")] == [1, 5, 10]
    assert all(0 < event.value < 1 for event in events.Scalars("update_size/conv2.weight"))
    assert events.Images("batch")
    assert any("conv2" in node.name for node in events.Graph().node)


def test_the_csv_has_every_point_and_the_report_is_self_contained(fit, cli, tmp_path):
    run = fit({"name": "<script>$a_b$</script>", "tricks.schedule": True})
    for kind in ("csv", "report"):
        cli("export", run.path, "--to", kind, "--out", tmp_path / kind).wait()
    rows = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))
    assert [float(row["train/loss"]) for row in rows] == run.curve("train/loss")[1].tolist()
    assert [row["step"] for row in rows if row["val/loss"]] == ["7", "14"]
    page = (tmp_path / "report").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "macro-F1" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_a_latex_table_escapes_the_users_text(tmp_path):
    save_table(tmp_path / "table.tex", [["Run", "x"], ["[a] 50% & \\input{b}_$", 0.123456]])
    row = r"{[}a] 50\% \& \textbackslash{}input\{b\}\_\$ & 0.1235 \\"
    assert row in (tmp_path / "table.tex").read_text()


def test_labels_move_with_the_file_and_a_damaged_file_hides_no_other(fit, cli, tmp_path):
    stopped = fit(stop_at=3)
    old = fit({"name": "old"})
    with h5py.File(old.path, "r+") as file:
        del file["summary"], file["clock"]
    (tmp_path / "cut.h5").write_bytes(old.path.read_bytes()[:3000])
    cli("label", stopped.path, "--name", "Bäst", "--tags", "a, paper").wait()
    set_labels(stopped.path, note="keep")
    Session(stopped.path).resume()
    shutil.move(stopped.path, tmp_path / "moved.h5")
    listed = {run.name: run for run in Library(tmp_path).list()}
    statuses = {name: run.status for name, run in listed.items()}
    assert statuses == {"Bäst": "finished", "old": "finished", "cut": "unreadable"}
    assert (listed["Bäst"].tags, listed["Bäst"].note) == (["a", "paper"], "keep")
    assert listed["old"].value == open_run(tmp_path / "moved.h5").metrics["val/accuracy"]
    found = cli("runs", tmp_path, "--search", "PAPER", "--json").json()
    assert [run["name"] for run in found] == ["Bäst"]
    assert read_curves(old.path).along("val/loss", "epoch")[0].tolist() == [1, 2]
