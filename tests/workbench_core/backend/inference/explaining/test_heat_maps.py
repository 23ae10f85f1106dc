"""Heat maps of trained runs: they find a planted patch, and lie where they should on the file."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from captum.attr import LayerAttribution, LayerGradCam
from PIL import Image

import workbench_core as tb
from tests.support import planted
from tests.support.planted import POOLED_CNN, lies_on_patch, train_on, write_planted
from tests.support.tasks import tiny
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.explaining import (
    METHOD_TITLES,
    FullPictureRequest,
    HeatMapChoice,
    HeatMapRequest,
    ImportanceRequest,
)
from workbench_core.spec.protocol.origins import BATCH_SAMPLES, ImageFile, RunSample
from workbench_core.store.run import read_contents

FIRST_RELEASE = Path(__file__).parents[4] / "fixtures" / "format-1"
ONE_LOGIT = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1),
            nn.Flatten(), nn.Linear(8, 1),
        )
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("planted")


@pytest.fixture(scope="module")
def places(folder):
    return write_planted(folder / "images")


@pytest.fixture(scope="module")
def runs(folder, places):
    """A run for each way of resizing."""
    found = {}
    for resize in ("squash", "crop", "pad"):
        values = {"data.resize": resize, "data.image_size": 24, "data.augment": ["normalise"]}
        model = {"nodes": POOLED_CNN}
        found[resize] = train_on(folder / f"{resize}.h5", folder / "images", model, values)
    return found


def explain(origin, device="cpu", **choice):
    request = HeatMapRequest(origin, HeatMapChoice(**choice), device=device, with_picture=True)
    return handle(request, ignore_progress)


def peak_in_file(heat_map):
    """The x and y, among the file's own pixels, at which the map is highest."""
    heat, frame = heat_map.heat.to_array(), heat_map.picture.original.frame
    rows, columns = np.nonzero(heat >= 0.8 * heat.max())
    across = frame.left + (columns.mean() + 0.5) / heat.shape[1] * (frame.right - frame.left)
    down = frame.top + (rows.mean() + 0.5) / heat.shape[0] * (frame.bottom - frame.top)
    return across * planted.WIDTH, down * planted.HEIGHT


def some_of(places):
    """Patches of both classes, near the edges of the region that they may be in."""
    by_place = sorted(places, key=lambda file: sum(places[file]))
    reds, blues = ([file for file in by_place if file.parent.name == n] for n in ("red", "blue"))
    return [reds[0], reds[-1], blues[0], blues[-1]]


@pytest.mark.parametrize("method", METHOD_TITLES)
@pytest.mark.parametrize("resize", ["squash", "crop", "pad"])
def test_the_map_finds_the_patch_that_gives_the_class_away(runs, places, resize, method):
    for file in some_of(places):
        found = explain(ImageFile(path=file, run=runs[resize]), method=method)
        assert found.target == file.parent.name
        assert lies_on_patch(*peak_in_file(found), places[file]), (file, peak_in_file(found))


def test_a_map_names_the_step_of_the_best_weights_if_the_run_kept_those(runs, fit):
    """The rate is too low to change a prediction, so the first validation stays the best."""
    settings = {"tricks.best_weights": True, "train.lr": 1e-9, "train.steps": 12}
    run = fit(settings, tb.open_run(runs["squash"]).experiment)
    first_validation = run.curve("val/accuracy")[0][0]
    assert explain(RunSample(run=run.path, index=0)).step == first_validation < 12


def test_a_runs_map_agrees_with_captum_and_leaves_the_run_alone(runs, places):
    path = runs["crop"]
    before = path.read_bytes()
    found = explain(RunSample(run=path, index=30), of_label=True, layer="conv2")
    assert found.labelled == ["red"] and found.target == "red" and found.step == 40
    assert [layer.name for layer in found.layers] == ["conv1", "relu1", "conv2", "relu2", "tokens"]
    original = np.asarray(Image.open(found.picture.name))
    assert np.array_equal(found.picture.original.image.to_array(), original)
    assert path.read_bytes() == before

    run = tb.open_run(path)
    model, scaling = run.model(), read_contents(path).facts["plan"]["scaling"]
    pixels = (found.picture.model_input.to_array() / 255 - scaling["mean"]) / scaling["std"]
    image = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]
    grid = LayerGradCam(model, model.conv2).attribute(image, 1, relu_attributions=True)
    theirs = LayerAttribution.interpolate(grid, (24, 24), "bilinear")[0, 0].detach()
    np.testing.assert_allclose(found.heat.to_array(), theirs / theirs.max(), atol=1e-4)


def test_the_map_has_the_size_that_the_run_validates_at(folder, places, tmp_path):
    values = {"data.resize": "crop", "data.image_size": 16, "data.augment": ["normalise"]}
    values["tricks.validation_size.size"] = 32
    run = train_on(tmp_path / "run.h5", folder / "images", {"nodes": POOLED_CNN}, values)
    of_sample = explain(RunSample(run=run, index=30))
    file = Path(of_sample.picture.name)
    assert of_sample.heat == explain(ImageFile(path=file, run=run)).heat
    assert of_sample.heat.shape == (32, 32)
    assert lies_on_patch(*peak_in_file(of_sample), places[file])


def test_another_class_is_explained_when_it_is_asked_for(runs, places):
    origin = ImageFile(path=some_of(places)[0], run=runs["squash"])
    red, blue = (explain(origin, method="occlusion", target=name) for name in ("red", "blue"))
    assert red.probability + blue.probability == pytest.approx(1) and red.unit == "log-odds"
    np.testing.assert_allclose(red.heat.to_array(), -blue.heat.to_array(), atol=1e-5)


def test_both_classes_of_a_model_with_one_logit_have_a_map(folder, places, tmp_path):
    (tmp_path / "net.py").write_text(ONE_LOGIT)
    user_code.trust([tmp_path / "net.py"])
    model = {"source": f"{tmp_path / 'net.py'}:Net"}
    values = {"data.image_size": 24, "data.augment": ["normalise"]}
    run = train_on(tmp_path / "run.h5", folder / "images", model, values)
    for file in some_of(places):
        found = explain(ImageFile(path=file, run=run), target=file.parent.name)
        assert lies_on_patch(*peak_in_file(found), places[file])


def test_labels_and_numbers_are_explained_too(places, tmp_path):
    def trained(task, column, red, blue):
        with (tmp_path / f"{task}.csv").open("w", newline="") as table:
            rows = [(file, red if file.parent.name == "red" else blue) for file in places]
            csv.writer(table).writerows([("file", column), *rows])
        values = {"task": task, "data.image_size": 24, "data.augment": ["normalise"]}
        model = {"nodes": [*POOLED_CNN[:-1], POOLED_CNN[-1] | {"out_features": "outputs"}]}
        return train_on(tmp_path / f"{task}.h5", tmp_path / f"{task}.csv", model, values)

    red, *_, blue = some_of(places)
    tagged = trained("multilabel", "tags", "warm|loud", "cold")
    valued = trained("regression", "warmth", 30.5, 10.5)
    for run, file, target, unit in (
        (tagged, blue, "cold", "log-odds"),
        (valued, red, "higher warmth", "warmth"),
        (valued, blue, "lower warmth", "warmth"),
    ):
        for method in ("grad-cam", "occlusion"):
            found = explain(ImageFile(path=file, run=run), method=method)
            assert found.target == target and lies_on_patch(*peak_in_file(found), places[file])
        assert found.unit == unit


@pytest.mark.slow
def test_the_drawn_vit_is_explained_at_its_last_attention_and_by_its_pixels(tmp_path):
    places = write_planted(tmp_path / "images")
    (tmp_path / "images" / "plain").mkdir()  # Or one colour could be known by the other's absence.
    for number, pixels in enumerate(np.random.default_rng(1).integers(90, 166, (24, 48, 72))):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"images/plain/{number}.png")
    values = {"data.image_size": 24, "data.augment": ["normalise"], "train.lr": 0.001}
    run = train_on(tmp_path / "vit.h5", tmp_path / "images", {"source": "small-vit"}, values)
    for file in some_of(places):
        found = explain(ImageFile(path=file, run=run), method="integrated-gradients")
        assert lies_on_patch(*peak_in_file(found), places[file])
    found = explain(ImageFile(path=file, run=run))
    assert (found.layer.name, found.layer.rows) == ("encoder.3.layer.norm1", 6)
    assert "In a transformer" in found.notes[0]


@pytest.mark.parametrize("method", METHOD_TITLES)
def test_a_gpu_gives_the_same_map(runs, stand_in_gpu, method):
    origin = RunSample(run=runs["pad"], index=3)
    on_gpu, on_cpu = (explain(origin, device, method=method) for device in ("auto", "cpu"))
    assert on_gpu.device == "cuda:0" and on_gpu.notes == []
    np.testing.assert_allclose(on_gpu.heat.to_array(), on_cpu.heat.to_array(), atol=1e-4)


def test_a_batch_records_which_samples_it_shows(runs):
    tables = read_contents(runs["squash"]).tables
    batch, samples = tables["images/batch"], tables[BATCH_SAMPLES]
    assert np.array_equal(batch["step"], samples["step"])
    for row in (0, 5, len(batch) - 1):
        origin = RunSample(run=runs["squash"], index=samples["sample"][row])
        picture = handle(FullPictureRequest(origin), ignore_progress)
        assert np.array_equal(picture.model_input.to_array(), batch["pixels"][row])


def test_what_cannot_be_explained_is_refused_with_the_reason(runs, places, tmp_path, task_data):
    run, file = runs["squash"], next(iter(places))
    (tmp_path / "text.png").write_text("no picture")
    sample = RunSample(run=run, index=0)
    for origin, choice, reason in (
        (sample, {"target": "rde"}, "Did you mean 'red'"),
        (sample, {"layer": "head"}, "no layer that Grad-CAM can use"),
        (sample, {"method": "occlusion", "patch": float("nan")}, "from 0.02 to 0.5"),
        (RunSample(run=run, index=-1), {}, "from 0 to 47"),
        (ImageFile(path=file, run=run), {"of_label": True}, "labelled with no class"),
        (ImageFile(path=tmp_path / "text.png", run=run), {}, "Cannot read .* as an image"),
    ):
        with pytest.raises(InputError, match=reason):
            explain(origin, **choice)
    with pytest.raises(InputError, match="needs a table"):
        handle(ImportanceRequest(run), ignore_progress)
    Session(tmp_path / "masks.h5").start(tiny("segmentation", task_data, {"train.steps": 1}))
    masks = RunSample(run=tmp_path / "masks.h5", index=0)
    with pytest.raises(InputError, match="task is segmentation"):
        explain(masks)
    picture = handle(FullPictureRequest(masks), ignore_progress)
    assert picture.mask.shape == (32, 32) and "segmentation" in picture.why_no_heat_map


def test_a_model_without_maps_has_only_occlusion_and_changed_data_is_refused(tmp_path):
    places = write_planted(tmp_path / "images", 5)
    values = {"data.image_size": 8, "train.steps": 1}
    origin = RunSample(
        run=train_on(tmp_path / "run.h5", tmp_path / "images", {"source": "mlp"}, values), index=0
    )
    with pytest.raises(InputError, match="Use occlusion"):
        explain(origin)
    assert explain(origin, method="occlusion").heat.shape == (8, 8)
    shutil.copy(next(iter(places)), tmp_path / "images" / "blue" / "00.png")
    dataset_cache.clear()
    with pytest.raises(InputError, match="data has changed"):
        explain(origin, method="occlusion")


def test_a_run_of_the_first_release_is_explained(places):
    origin = ImageFile(path=next(iter(places)), run=FIRST_RELEASE / "run.h5")
    assert explain(origin, method="occlusion").heat.to_array().any()


@pytest.mark.slow
def test_the_command_and_python_give_the_same_map(runs, places, cli, tmp_path):
    file, run = some_of(places)[0], runs["crop"]
    outs = ["--out", tmp_path / "map.png", "--out", tmp_path / "map.csv"]
    printed = cli("explain", run, file, "--class", "red", "--json", *outs).json()
    result = tb.explain(run, file, target="red", progress=False)
    assert printed == result.to_json() and printed["frame"]["left"] == pytest.approx(1 / 6)
    saved = np.loadtxt(tmp_path / "map.csv", delimiter=",", skiprows=1)[:, 1:]
    np.testing.assert_allclose(saved, result.heat, atol=1e-5)
    assert Image.open(tmp_path / "map.png").width > 1000 and "<img" in result._repr_html_()
    with pytest.raises(InputError, match="Only occlusion uses a patch"):
        tb.explain(run, file, patch=0.1)
    with pytest.raises(InputError, match="Name either"):
        tb.explain(run)
