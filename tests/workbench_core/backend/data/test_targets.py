"""The readers of masks, COCO files, values and sentences, and targets under augmentation."""

import json
import unicodedata
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from workbench_core import Experiment, InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.tokens import tokenise
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS


def dataset(task, source, **data):
    data = {"source": str(source), "validation": 0, **data}
    return dataset_of(Experiment.from_table({"task": task, "data": data}))


def first_batch(dataset, name="fast", epoch=0):
    loader = make_loader(name, Preprocessing(dataset), torch.device("cpu"), torch.contiguous_format)
    with closing(loader):
        return next(loader.load([dataset.train], epoch)).data


def save(path, values, palette=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.asarray(values, np.uint8))
    if palette:
        image.putpalette(list(range(255, -1, -1)) * 3)
    image.save(path)


def write_coco(folder, annotations, count=1, **image):
    images = [
        {"id": n, "file_name": f"{n}.png", "height": 32, "width": 48, **image} for n in range(count)
    ]
    categories = [{"id": 90, "name": "toothbrush"}, {"id": 7, "name": "train"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(document))
    return folder / "coco.json"


@pytest.fixture
def blocks(tmp_path):
    """A bright block on grey, as an image, a mask and an annotation."""
    mask = np.zeros((32, 48), np.uint8)
    mask[6:20, 8:30] = 1
    for n in range(40):
        save(tmp_path / f"images/{n}.png", 60 + 160 * mask)
        save(tmp_path / f"masks/{n}.png", mask, palette=True)
    block = {
        "category_id": 7,
        "bbox": [8, 6, 22, 14],
        "segmentation": [[8, 6, 30, 6, 30, 20, 8, 20]],
    }
    write_coco(tmp_path / "images", [block | {"image_id": n} for n in range(40)], 40)
    return tmp_path


@pytest.mark.parametrize(
    "op", [e.name for e in AUGMENTATIONS if e.name not in ("normalise", "erasing")]
)
def test_masks_and_boxes_follow_the_pixels(blocks, op):
    batch = first_batch(dataset("segmentation", blocks, augment=[op]))
    objects = first_batch(dataset("instances", blocks / "images/coco.json", augment=[op]))
    assert torch.equal(batch["inputs"][0, 0], objects["inputs"][0, 0])
    samples = zip(batch["inputs"][:, 0], batch["targets"], objects["targets"], strict=True)
    checked = 0
    for image, mask, found in samples:
        block = mask == 1
        if block.sum() <= 20 or (mask == 0).sum() <= 20:
            continue  # Too little of the block, or of the ground, is left to compare.
        checked += 1
        inside, outside = image[block].median(), image[mask == 0].median()
        if inside != outside:  # Posterising can give both the same value.
            looks_like_block = (image - inside).abs() < (image - outside).abs()
            assert (looks_like_block == block)[mask != IGNORED].float().mean() > 0.96
        assert torch.equal(found["masks"][0] == 1, block)
        rows, columns = torch.nonzero(block).T
        tight = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        slack = (found["boxes"][0] - tight) * torch.tensor([-1, -1, 1, 1])
        assert slack.min() > -1 and slack.median() < 1.5
    assert checked >= 30


@pytest.mark.parametrize("loader", ["dataloader", "dali"])
def test_every_loader_gives_the_same_targets(blocks, loader):
    if loader == "dali":
        pytest.importorskip("nvidia.dali")
    data = dataset(
        "segmentation",
        blocks,
        augment=["flip", "resized_crop"],
        workers=1 if loader == "dali" else 0,
    )
    ours, theirs = first_batch(data), first_batch(data, loader)
    assert torch.equal(ours["targets"], theirs["targets"])
    torch.testing.assert_close(ours["inputs"], theirs["inputs"], atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("train/images/a.png", "train/labels/a.png"),
        ("train_images/a.png", "train_masks/a_mask.png"),
        ("a.png", "a_mask.png"),
    ],
)
def test_masks_are_paired_by_name_and_read_by_index(tmp_path, image, mask):
    save(tmp_path / image, np.zeros((2, 2)))
    save(tmp_path / mask, [[0, 3], [255, 9]], palette=True)
    found = dataset("segmentation", tmp_path)
    assert found.classes == ["0", "3", "9"]
    assert first_batch(found)["targets"].tolist() == [[[0, 1], [IGNORED, 2]]]
    assert dataset("segmentation", tmp_path, ignore_index=0).classes == ["3", "9", "255"]


def test_coco_ids_may_be_sparse_and_bad_annotations_are_counted(tmp_path):
    save(tmp_path / "0.png", np.zeros((32, 48)))
    save(tmp_path / "1.png", np.zeros((32, 48)))
    good = {"image_id": 0, "category_id": 90, "bbox": [12, 8, 24, 16]}
    wrong = [
        {"bbox": [1, 1, 0, 5]},
        {"bbox": None},
        {"category_id": 3},
        {"image_id": 9},
        {"iscrowd": 1},
    ]
    found = dataset(
        "detection", write_coco(tmp_path, [good, *(good | w for w in wrong)], 3), image_size=16
    )
    first, empty = first_batch(found)["targets"]
    assert found.classes == ["train", "toothbrush"]
    assert (first["boxes"].tolist(), first["labels"].tolist()) == ([[4, 4, 12, 12]], [2])
    assert empty["boxes"].shape == (0, 4)
    assert [each[-2] for each in found.warnings] == ["2", "1", "1"]
    assert [each.path for each in found.listing.problems] == ["2.png"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"images": 3}', '{"images": [1], "annotations": []}', "[" * 10**5]
)
def test_what_is_not_coco_is_refused(tmp_path, text):
    file = tmp_path / "a.json"
    file.write_text(text)
    with pytest.raises(InputError, match="is not (COCO )?JSON"):  # noqa: RUF043
        dataset("detection", file)


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_tokens_join_up_to_the_text(text):
    assert "".join(tokenise(text)).strip() == " ".join(unicodedata.normalize("NFC", text).split())


def test_spaced_and_unspaced_scripts_are_tokenised_differently():
    assert tokenise("¿Qué tal?") == [" ¿", "Qué", " tal", "?"]
    assert tokenise("猫がいる。") == [" 猫", "が", "い", "る", "。"]
    assert tokenise("नमस्ते दुनिया") == [" नमस्ते", " दुनिया"]


@pytest.mark.parametrize(
    "text",
    [
        'source\ttarget\n"Go," he said.\tVe.\nHi\tHola\nalone\n',
        '\ufeff"Go," he said.\tVe.\tCC-BY 2.0\r\n\r\nHi\tHola\tCC-BY 2.0\r\n',
        '1\t"Go," he said.\t2\tVe.\n3\tHi\t4\tHola',
    ],
)
def test_pairs_keep_their_quotation_marks(tmp_path, text):
    file = tmp_path / "pairs.tsv"
    file.write_bytes(text.encode())
    found = dataset("translation", file)
    assert found.targets.texts == ["Ve.", "Hola"]
    assert {' "', '"', "Go"} <= set(found.details["source_tokens"])
    assert (first_batch(found)["inputs"] != 0).sum(dim=1).tolist() == [8, 2]


def test_regression_reports_its_target_column_and_rows_without_a_value(tmp_path):
    file = tmp_path / "t.csv"
    file.write_text("rooms,area,price\n1,20,100.5\n2,40,\n3,60,300.5\n")
    found = dataset("regression", file)
    assert found.details["target"] == {"name": "price", "mean": 200.5, "std": 100.0}
    assert "'price' is taken as the value" in found.warnings[0]
    assert [each.path[-6:] for each in found.listing.problems] == ["line 3"]
    file.write_text("a,target\n1,cat\n2,dog\n")
    with pytest.raises(InputError, match="'cat' in the column 'target' is not a number"):
        dataset("regression", file)
