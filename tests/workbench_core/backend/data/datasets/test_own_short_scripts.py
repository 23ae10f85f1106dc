"""The short script runs the user's own Dataset, and feeds the model as the run did."""

import pytest

from tests.support.scripts import export_script, score_of_the_runs_weights
from workbench_core.spec.experiment import user_code

HEAD = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]
MAP = [{"id": "head", "op": "conv2d", "out_channels": "classes"}]
DETECTOR = {
    "source": "torchvision:ssdlite320_mobilenet_v3_large",
    "arguments": {"width_mult": 0.25, "topk_candidates": 5, "detections_per_img": 5},
}
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("task", "source", "model", "data"),
    [
        ("classification", "Items", HEAD, {"arguments": {"form": "dict"}}),
        ("classification", "splits", "MeanOfTokens", {"arguments": {"kind": "padded"}}),
        pytest.param("classification", "splits", HEAD, {"arguments": {"kind": "dict"}}, marks=SLOW),
        pytest.param("classification", "Pixels", HEAD, {"arguments": {"form": "pil"}}, marks=SLOW),
        pytest.param("multilabel", "Items", HEAD, {"arguments": {"form": "tags"}}, marks=SLOW),
        pytest.param("regression", "Items", HEAD, {"arguments": {"form": "amount"}}, marks=SLOW),
        pytest.param("autoencoder", "Items", MAP, {"arguments": {"form": "alone"}}, marks=SLOW),
        pytest.param("segmentation", "Items", MAP, {"arguments": {"form": "mask"}}, marks=SLOW),
        pytest.param("detection", "Scenes", DETECTOR, {"arguments": {"count": 6}}, marks=SLOW),
    ],
)
def test_the_script_trains_and_gives_the_runs_weights_the_runs_score(
    own, fit, tmp_path, task, source, model, data
):
    run = fit({"train.epochs": 1}, own(source, model, task, **data))
    script, _ = export_script(run, tmp_path / "short", "short-script")
    ((name, score),) = score_of_the_runs_weights(script, run).items()
    assert score == pytest.approx(run.metrics[f"val/{name}"], abs=1e-4)


def test_the_script_for_a_dataset_in_a_package_has_all_its_imports(own, file, fit, tmp_path):
    file.with_name("__init__.py").touch()
    user_code.trust([file])
    run = fit({"train.epochs": 1}, own("Items", HEAD))
    script, _ = export_script(run, tmp_path / "short", "short-script")
    scores = score_of_the_runs_weights(script, run)
    assert scores["accuracy"] == pytest.approx(run.metrics["val/accuracy"])
