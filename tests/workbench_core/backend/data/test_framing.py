"""Images are squashed, cropped or padded to any height and width, alike in every loader."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

from tests.support.datasets import write_classes, write_image
from workbench_core import Experiment, InputError
from workbench_core.backend.data.framing import Frame
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.experiment.data_options import LOADERS

MODES = ("squash", "crop", "pad")
SIDES = st.integers(1, 60)


def by_torchvision(image, size, mode):
    """`size` has the height first. CenterCrop pads an image that is too small."""
    if mode != "squash":
        scales = (size[0] / image.height, size[1] / image.width)
        scale = max(scales) if mode == "crop" else min(scales)
        image = v2.Resize([int(side * scale + 1e-9) for side in image.size[::-1]])(image)
        return v2.functional.pil_to_tensor(v2.CenterCrop(size)(image)) / 255
    return v2.functional.pil_to_tensor(v2.Resize(size)(image)) / 255


def levels_apart(batches, expected):
    """The largest mean difference of any image, out of 255."""
    inputs = torch.cat([batch.data["inputs"] for batch in batches])
    return 255 * (inputs - expected).abs().flatten(1).mean(1).max()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Wide, tall and tiny images. The drafts of the first have other proportions than it has."""
    folder = tmp_path_factory.mktemp("mixed")
    write_image(folder / "a" / "wide.jpg", size=(1001, 393))
    write_image(folder / "a" / "tall.jpg", size=(90, 250))
    write_image(folder / "b" / "tiny.png", size=(13, 11))
    write_image(folder / "b" / "wide.png", size=(300, 70))
    return folder


def expected_of(dataset, size, mode):
    images = [Image.open(dataset.store.file(index)) for index in dataset.train]
    return torch.stack([by_torchvision(image.convert("RGB"), size, mode) for image in images])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("loader", LOADERS)
def test_each_loader_fits_images_as_torchvision_does(mixed, dataset_of, load, loader, mode):
    dataset = dataset_of(mixed, image_size=[36, 48], resize=mode, workers=0, draft="off")
    batches, _ = load(dataset, loader, size=3)
    assert levels_apart(batches, expected_of(dataset, [36, 48], mode)) < 2


@pytest.mark.parametrize("size", [(500, 375), (375, 500), (333, 100), (41, 40)])
def test_a_crop_to_a_square_is_resize_and_center_crop(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    stock = v2.Compose([v2.Resize(32), v2.CenterCrop(32)])(torch.tensor(pixels).permute(2, 0, 1))
    ours = Frame(32, 32, "crop").place(*size).to_frame(pixels, resize, fill=0)
    assert np.abs(ours - stock.permute(1, 2, 0).numpy().astype(int)).max() <= 1


def test_a_draft_is_placed_by_the_size_of_its_file(tmp_path, dataset_of, load):
    (tmp_path / "a").mkdir()
    Image.new("RGB", (1000, 393), "white").save(tmp_path / "a" / "1.jpg")
    write_image(tmp_path / "b" / "1.jpg", size=(50, 50))
    dataset = dataset_of(tmp_path, image_size=40, resize="pad", draft="on")
    assert dataset.read(0, at_least=32).shape[:2] == (50, 125)  # That would fill 16 rows.
    white = load(dataset)[0][0].data["inputs"][0]
    assert white[0, :, 0].tolist() == [0] * 12 + [1] * 15 + [0] * 13


def test_the_disk_cache_of_one_mode_does_not_serve_another(mixed, dataset_of, load):
    for mode in (*MODES, "squash"):
        dataset = dataset_of(mixed, image_size=[36, 48], resize=mode, cache="disk", draft="off")
        assert levels_apart(load(dataset)[0], expected_of(dataset, [36, 48], mode)) < 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("loader", ["dataloader", "dali"])
def test_the_loaders_augment_alike_in_each_mode(tmp_path, dataset_of, load, loader, mode):
    photos = write_classes(tmp_path, {"a": 2, "b": 2}, ".jpg", (260, 110))
    augment = ["flip", {"op": "resized_crop", "min_area": 0.4}, "rotation"]
    options = {"image_size": [64, 96], "resize": mode, "workers": 0, "draft": "off"}
    dataset = dataset_of(photos, augment=augment, **options)
    (fast,), _ = load(dataset, "fast", epoch=3)
    assert levels_apart(load(dataset, loader, epoch=3)[0], fast.data["inputs"]) < 2


@pytest.mark.parametrize(
    ("mode", "size"), [("squash", (240, 80)), ("crop", (400, 400)), ("pad", (300, 200))]
)
def test_a_resized_crop_keeps_a_square_square(tmp_path, dataset_of, mode, size):
    """A chequerboard's squares have as many edges across as down, unless it is distorted."""
    rows, columns = np.indices(size[::-1]) // 10
    for name in "ab":
        (tmp_path / name).mkdir()
        Image.fromarray(np.uint8((rows + columns) % 2 * 255)).save(tmp_path / name / "1.png")
    augment = [{"op": "resized_crop", "min_area": 0.5, "max_aspect": 1}]
    dataset = dataset_of(tmp_path, image_size=[100, 300], resize=mode, augment=augment)
    for epoch in range(5):
        white = Preprocessing(dataset).picture(0, epoch)[..., 0] > 127
        across, down = (np.diff(white, axis=axis).sum() for axis in (1, 0))
        assert across == pytest.approx(down, rel=0.15)


def test_a_run_of_the_first_release_keeps_its_square_crops(tmp_path, dataset_of):
    photos = write_classes(tmp_path, {"a": 1, "b": 1}, ".png", (60, 20))
    augment = [{"op": "resized_crop", "min_area": 0.12, "max_aspect": 1}]
    for rules, box in ((1, (0, 0, 12, 12)), (2, (0, 0, 7, 21))):
        plan = Preprocessing(dataset_of(photos, augment=augment, rules=rules)).augmentation
        assert plan.box(np.zeros(4), 20, 60) == box


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SIDES, SIDES, SIDES, SIDES, st.sampled_from(MODES))
def test_the_image_covers_exactly_what_its_box_does(height, width, rows, columns, mode):
    placement = Frame(rows, columns, mode).place(height, width)
    framed = placement.to_frame(np.full((height, width, 1), 255, np.uint8), resize, fill=0)
    box = placement.boxes_to_frame(np.array([0, 0, width, height]))
    left, top, right, bottom = box.round().astype(int)
    expected = np.zeros((rows, columns, 1), np.uint8)
    expected[top:bottom, left:right] = 255
    assert np.array_equal(framed, expected)
    assert placement.boxes_to_frame(placement.boxes_to_image(box)) == pytest.approx(box)
    shown = np.zeros((height, width))[placement.in_image]
    assert shown.size == height * width or (mode == "crop" and shown.size)


def test_a_thin_strip_is_cropped_without_resizing_all_of_it():
    strip = np.zeros((4, 40_000, 1), np.uint8)
    strip[:, 20_000:] = 255
    sizes = []

    def watched(pixels, height, width):
        sizes.append(height * width)
        return resize(pixels, height, width)

    framed = Frame(64, 64, "crop").place(4, 40_000).to_frame(strip, watched, fill=0)
    assert (framed[0, :, 0] > 127).tolist() == [False] * 32 + [True] * 32
    assert max(sizes) <= 2 * 64 * 64


@pytest.mark.parametrize(
    ("size", "options", "said", "unsaid"),
    [
        ((20, 10), {}, "keep their size, 10 pixels high and 20 wide", "squash"),
        ((80, 80), {}, "64 pixels high and 64 wide, which keeps their proportions", "squash"),
        ((120, 80), {}, "squashed to 64 pixels", "distorts"),
        ((320, 80), {}, "up to 4.0 times. To keep their proportions, set data.resize", "first"),
        ((320, 80), {}, "such as [32, 128]", "first"),
        ((320, 80), {"image_size": [32, 128]}, "keeps their proportions", "distorts"),
        ((320, 80), {"resize": "crop"}, "cuts away 75%", "distorts"),
        ((320, 80), {"resize": "pad"}, "The padding is 75%", "distorts"),
        ((120, 90), {"image_size": [48, 36]}, "height first. [36, 48] would suit", "padding"),
    ],
)
def test_the_notes_say_how_images_are_fitted(tmp_path, dataset_of, size, options, said, unsaid):
    dataset = dataset_of(write_classes(tmp_path, {"a": 1, "b": 1}, ".png", size), **options)
    notes = " ".join(dataset.inputs.notes())
    assert said in notes
    assert unsaid not in notes


@pytest.mark.parametrize("size", [[360], [1, 2, 3], [0, 5], [5, 5000], [3.5, 4], "360x480"])
def test_a_wrong_size_is_told_that_the_height_comes_first(size):
    with pytest.raises(InputError, match=r"from 1 to 4096 or \[height, width\] or 'auto'"):
        Experiment.from_table({"data": {"image_size": size}})
