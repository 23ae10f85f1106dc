import csv
import re
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.client.library import Curves, Library, read_curves
from workbench_core.store.labels import set_labels
from workbench_core.store.tables import save_table
from workbench_core.studies.overlay import differing_options, overlay
from workbench_core.studies.scores import class_scores


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40))
def test_scores_are_scikit_learns(pairs):
    labels, guesses = np.array(pairs).T
    ours, every = class_scores(labels, guesses, "abcde"), {"labels": range(5)}
    assert ours["confusion"] == metrics.confusion_matrix(labels, guesses, **every).tolist()
    assert ours["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(labels, guesses)
    )
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(labels, guesses, average="macro"))
    theirs = metrics.precision_recall_fscore_support(labels, guesses, **every, zero_division=0)
    np.testing.assert_allclose(
        [list(each.values())[1:] for each in ours["classes"]], np.array(theirs).T
    )


def test_evaluation_agrees_with_the_run_and_the_test_split_waits_to_be_asked(fit, cli, tmp_path):
    run = fit()
    scores = cli("evaluate", run.path, "--json", "--out", tmp_path / "m.svg").json()
    assert scores["accuracy"] == run.metrics["val/accuracy"] and np.sum(scores["confusion"]) == 50
    assert all(each["label"] != each["prediction"] for each in scores["worst"])
    assert "Prediction" in (tmp_path / "m.svg").read_text()
    assert "no test split" in cli("evaluate", run.path, "--split", "test").wait(2).err


def test_tensorboard_reads_scalars_histograms_images_and_the_graph(fit, cli, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = fit({"tricks.histograms.every": 5})
    cli("export", run.path, "--to", "tensorboard", "--out", tmp_path / "events").wait()
    events = EventAccumulator(str(tmp_path / "events"), {"histograms": 0}).Reload()
    np.testing.assert_allclose(
        [e.value for e in events.Scalars("train/loss")], run.curve("train/loss")[1]
    )
    assert [e.step for e in events.Histograms("gradients/conv2")] == [1, 5, 10]
    assert events.Images("batch") and any("conv2" in node.name for node in events.Graph().node)


def test_the_csv_has_every_point_and_the_report_needs_nothing_else(fit, cli, tmp_path):
    run = fit({"name": "<script>$a_b$</script>", "tricks.schedule": True})
    for kind in ("csv", "report"):
        cli("export", run.path, "--to", kind, "--out", tmp_path / kind).wait()
    rows = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))
    assert [float(row["train/loss"]) for row in rows] == run.curve("train/loss")[1].tolist()
    assert [row["step"] for row in rows if row["val/loss"]] == ["7", "14"]
    page = (tmp_path / "report").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "macro-F1" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_text_stays_text_in_latex(tmp_path):
    save_table(tmp_path / "t.tex", [["Run", "x"], ["[a] 50% & \\input{b}_$", 0.123456]])
    assert (
        r"{[}a] 50\% \& \textbackslash{}input\{b\}\_\$ & 0.1235 \\"
        in (tmp_path / "t.tex").read_text()
    )


def test_labels_live_in_the_file_and_one_damaged_file_hides_nothing(fit, cli, tmp_path):
    stopped, old = fit(stop_at=3), fit({"name": "old"})
    with h5py.File(old.path, "r+") as file:
        del file["summary"], file["clock"]
    (tmp_path / "cut.h5").write_bytes(old.path.read_bytes()[:3000])
    cli("label", stopped.path, "--name", "Bäst", "--tags", "a, paper").wait()
    set_labels(stopped.path, note="keep")
    Session(stopped.path).resume()
    shutil.move(stopped.path, tmp_path / "moved.h5")
    listed = {run.name: run for run in Library(tmp_path).list()}
    assert {name: run.status for name, run in listed.items()} == {
        "Bäst": "finished",
        "old": "finished",
        "cut": "unreadable",
    }
    assert (listed["Bäst"].tags, listed["Bäst"].note) == (["a", "paper"], "keep")
    assert listed["old"].value == open_run(tmp_path / "moved.h5").metrics["val/accuracy"]
    assert [run["name"] for run in cli("runs", tmp_path, "--search", "PAPER", "--json").json()] == [
        "Bäst"
    ]
    assert read_curves(old.path).along("val/loss", "epoch")[0].tolist() == [1, 2]


def test_seeds_are_grouped_and_only_differences_are_shown(fit, cli, tmp_path):
    runs = [fit(values) for values in ({"seed": 0}, {"seed": 1}, {"tricks.clipping.limit": 2})]
    curves = [read_curves(run.path) for run in runs]
    together, alone = overlay(curves, "train/loss", "epoch", by_seeds=True)
    both = np.array([run.curve("train/loss")[1] for run in runs[:2]])
    np.testing.assert_allclose(
        [together.y, *together.band], [both.mean(0), both.min(0), both.max(0)]
    )
    assert alone.band is None and alone.x[-1] == 2
    assert differing_options(curves, "val/loss")[0][2:] == [
        "seed",
        "tricks.clipping",
    ]
    cli(
        "compare",
        *(run.path for run in runs),
        "--by",
        "seconds",
        "--group-seeds",
        "--out",
        tmp_path / "c.svg",
    ).wait()
    assert "Untitled, 2 seeds" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("by_seeds", [False, True])
def test_a_spike_survives_the_overlay(tmp_path, by_seeds):
    steps, values = np.arange(100_000), np.zeros((2, 100_000))
    values[1, 54_321] = 9
    runs = [
        Curves(tmp_path / str(n), "run", {"seed": n}, [], {"m": (steps, values[n])}, {})
        for n in range(2)
    ]
    line = overlay(runs, "m", "step", by_seeds)[-1]
    assert len(line.x) < 1000 and (line.band[1] if by_seeds else line.y).max() == 9
