"""What a user's Dataset gives is what the model gets. Indexing the Dataset is the reference."""

import pickle
import random
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import workbench_core as tb
from tests.support import own_datasets
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.training.builders import make_task
from workbench_core.spec.protocol.base import ignore_progress


def said(dataset):
    return " ".join(dataset.warnings)


@pytest.mark.parametrize(
    "arguments",
    [
        {"form": "dict"},
        {"form": "named", "shape": [2, 50], "dtype": "float64"},
        {"form": "indexed", "shape": [7], "dtype": "int64"},
        {"form": "array", "shape": [2, 3, 4, 5], "dtype": "int16"},
        {"form": "pair", "shape": [3, 8, 8], "dtype": "bfloat16"},
    ],
)
def test_tensors_of_any_shape_and_type_are_loaded_bit_for_bit(own, load, arguments):
    dataset = dataset_of(own("Items", arguments=arguments, validation=0))
    [batch], _ = load(dataset)
    plain = own_datasets.Items(**arguments | {"form": "pair"})
    inputs, labels = default_collate([plain[index] for index in range(12)])
    assert batch.data["inputs"].dtype == inputs.dtype
    assert torch.equal(batch.data["inputs"], inputs) and torch.equal(batch.data["targets"], labels)
    report = audit(dataset, ignore_progress)
    assert report.samples == 12 and not report.problems
    assert np.mean(report.mean) == pytest.approx(inputs.double().mean().item())
    assert dataset.inputs.view(Preprocessing(dataset).base(0, None)) is not None


def test_a_model_trains_on_the_very_tensors_of_normalised_dicts_of_five_channels(own, fit):
    experiment = own("Items", arguments={"form": "dict"})
    run = fit(base=experiment)
    recorders = [vars(each).get("Recorder") for each in list(sys.modules.values()) if each]
    seen = [batch for each in recorders for batch in getattr(each, "seen", ())]
    train = dataset_of(experiment).train
    for epoch in (0, 1):
        first_batch = epoch_order(train, experiment.seed, epoch)[:4]
        expected = torch.stack([own_datasets.values(index, (5, 6, 6)) for index in first_batch])
        assert any(torch.equal(batch, expected) for batch in seen)
    assert run.status == "finished"
    assert "The input is 'scan'. The target is 'label'" in str(run.warnings)


@pytest.mark.parametrize(
    ("arguments", "options", "count"),
    [
        ({"labels": [11, 3, 10, 2]}, {}, 12),
        ({"labels": [3, 1]}, {"class_count": 6}, 6),
        ({"labels": [2, 1], "form": "one-hot"}, {}, 4),
    ],
)
def test_class_numbers_keep_their_meaning(own, load, arguments, options, count):
    dataset = dataset_of(own("Items", arguments=arguments, validation=0, **options))
    assert dataset.classes == [str(number) for number in range(count)]
    assert load(dataset)[0][0].data["targets"][:2].tolist() == arguments["labels"][:2]
    assert "The train split has no samples of '0'" in said(dataset)


def test_labels_that_are_names_are_numbered_in_order(own, load):
    dataset = dataset_of(own("Items", arguments={"labels": ["dog", "cat"]}, validation=0))
    assert dataset.classes == ["cat", "dog"]
    assert load(dataset)[0][0].data["targets"][:2].tolist() == [1, 0]


def test_labels_that_are_names_follow_the_datasets_own_classes(own, load):
    arguments = {"labels": ["dog", "cat"], "classes": ["dog", "fox", "cat"]}
    dataset = dataset_of(own("named", arguments=arguments, validation=0))
    assert dataset.classes == ["dog", "fox", "cat"]
    assert load(dataset)[0][0].data["targets"][:2].tolist() == [0, 2]


def test_splits_that_number_their_classes_differently_are_named(own):
    assert "Class 0 is 'ant' in the train split" in said(dataset_of(own("lacking_a_class")))


def test_class_names_after_the_loaders_are_no_split(own):
    dataset = dataset_of(own("loaders_and_names"))
    assert (dataset.classes, len(dataset.val), len(dataset.test)) == (["no", "yes"], 4, 0)


def test_a_pair_of_arrays_is_pointed_to_tensor_dataset(own):
    with pytest.raises(tb.InputError, match="TensorDataset"):
        dataset_of(own("splits", arguments={"kind": "arrays"}))


def test_a_data_module_may_inherit_its_validation_loader(own):
    dataset = dataset_of(own("DataModule"))
    assert (len(dataset.train), len(dataset.val)) == (8, 4)


def test_a_target_that_could_be_either_field_is_asked_for(own, load):
    arguments = {"form": "two labels"}
    with pytest.raises(tb.InputError, match=r"Set data\.target_key to one of: 1, 2"):
        dataset_of(own("Items", arguments=arguments))
    chosen = own("Items", arguments=arguments, target_key=2, input_keys=[0], validation=0)
    [batch], _ = load(dataset_of(chosen))
    assert batch.data["targets"].tolist() == [0, 1, 2] * 4
    assert batch.data["inputs"].shape == (12, 5, 6, 6)


def test_random_transforms_are_fresh_in_each_epoch_and_leave_the_generators_alone(own, load):
    dataset = dataset_of(own("Noisy", cache="memory"))

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    def inputs(epoch, size):
        return torch.cat([batch.data["inputs"] for batch in load(dataset, "fast", size, epoch)[0]])

    before = states()
    assert torch.equal(inputs(0, 100), inputs(0, 3))
    assert (inputs(0, 100) != inputs(1, 100)).all()
    assert states() == before
    assert "data.cache has no effect" in said(dataset) and "transformed too" in said(dataset)
    assert (pickle.loads(pickle.dumps(dataset)).read(3) == dataset.read(3)).all()


def test_a_mask_is_drawn_together_with_its_image(own, load):
    dataset = dataset_of(own("Flipped", task="segmentation"))
    for epoch in range(3):
        [batch], _ = load(dataset, epoch=epoch)
        assert torch.equal(batch.data["inputs"][:, 0] > 0, batch.data["targets"] == 1)
    for index in range(12):
        assert ((dataset.read(index)[0] > 0) == dataset.targets.view(index).mask).all()


def test_options_that_would_change_the_tensors_are_never_silent(own, load):
    assert "data.image_size has no effect" in said(dataset_of(own("Items", image_size=4)))
    with pytest.raises(tb.InputError, match=r"data\.augment holds flip"):
        Preprocessing(dataset_of(own("Items", augment=["flip"])))
    with pytest.raises(tb.InputError, match="DALI decodes images itself"):
        load(dataset_of(own("Items")), "dali")
    assert dataset_of(own("Pixels")).inputs.are_untouched
    resized = dataset_of(own("Pixels", image_size=4))
    assert resized.shape == (3, 4, 4) and "go through the image pipeline" in said(resized)
    pil = dataset_of(own("Pixels", arguments={"form": "pil"}, image_size=4))
    assert pil.shape == (3, 4, 4) and not pil.warnings


def test_a_bundled_model_gets_float32_and_the_run_says_so(own, load):
    rows = dataset_of(own("rows", "mlp", validation=0))
    assert "cast to that" in said(rows)
    assert torch.equal(load(rows)[0][0].data["inputs"], own_datasets.rows.tensors[0].float())
    pixels = dataset_of(own("Pixels", "small-cnn", arguments={"form": "array"}))
    assert pixels.shape == (3, 8, 8) and "cannot take images of 8x8x3 uint8" in said(pixels)


def test_runs_of_the_first_release_keep_8_bit_pixels_and_their_numbering(own):
    assert dataset_of(own("Pixels", rules=1)).read(0).dtype == np.uint8
    assert dataset_of(own("Pixels")).read(0).dtype == np.float32


def test_a_gan_is_told_of_images_that_its_generator_cannot_make(own, file):
    def warnings(source):
        experiment = tb.load_experiment("gan").with_values({"data": own(source).data.to_table()})
        experiment = experiment.with_values({"data.image_size": "auto"})
        return str(make_task(experiment, Preprocessing(dataset_of(experiment))).warnings())

    assert "use 0 to 1" in warnings("Items") and "use 0 to 1" not in warnings("Pixels")


@pytest.mark.parametrize("kind", ["dict", "tuple", "samplers"])
def test_the_users_own_splits_are_kept(own, kind):
    dataset = dataset_of(own("splits", arguments={"kind": kind}))
    for samples, indices in ((dataset.train, range(8)), (dataset.val, range(8, 12))):
        expected = [own_datasets.values(index, [4]).tolist() for index in indices]
        assert [dataset.read(sample).tolist() for sample in samples] == expected
    assert len(dataset.test) == (kind == "dict")
    assert ("batches of 2" in said(dataset)) == (kind == "samplers")


def test_a_sampler_that_is_not_followed_is_named(own):
    dataset = dataset_of(own("splits", arguments={"kind": "weighted"}))
    assert "The WeightedRandomSampler" in said(dataset)


def test_a_batch_is_what_the_collate_function_makes(own, load, file):
    tokens, lengths, labels = own_datasets.pad(own_datasets.sentences())
    for experiment in (
        own("sentences", collate=f"{file}:pad", validation=0),
        own("splits", arguments={"kind": "padded"}),
        own("splits", arguments={"kind": "loaders"}, validation=0),
    ):
        dataset = dataset_of(experiment)
        [batch], _ = load(dataset)
        assert list(map(torch.equal, batch.data["inputs"].tensors, (tokens, lengths))) == [True] * 2
        assert torch.equal(batch.data["targets"], labels) and "reorders" in said(dataset)
    with pytest.raises(tb.InputError, match=r"pads them in data\.collate"):
        load(dataset_of(own("sentences")))


def test_a_collate_function_in_another_file_needs_trust_too(own, tmp_path):
    other = tmp_path / "other.py"
    other.write_text("def pad(items): ...")
    experiment = own("sentences", collate=f"{other}:pad")
    assert other in experiment.python_files()
    with pytest.raises(tb.InputError, match="trust"):
        dataset_of(experiment)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("Stream", {}, "IterableDataset"),
        ("splits", {}, r"Give its arguments in data\.arguments"),
        ("splits", {"arguments": {"kind": "unknown"}}, "has an entry 'extra'"),
        ("rows", {"arguments": {"root": "."}}, "is made already"),
        ("Items", {"arguments": {"form": "amount"}}, "set task to regression"),
        ("Items", {"arguments": {"form": "tags"}}, "set task to multilabel"),
        ("Items", {"arguments": {"form": "alone"}}, "hold no label"),
        ("Items", {"arguments": {"labels": [0, 1, -1]}}, r"Items\[2\] has the label -1"),
        ("Items", {"arguments": {"form": "dict"}, "target_key": "lable"}, "Did you mean 'label'"),
        ("Items", {"class_count": 1}, "there is a class number 1"),
        ("Items", {"tensors": "converted"}, "cannot be converted"),
        ("rows", {"task": "autoencoder"}, "needs images"),
        ("rows", {"task": "translation", "model": "seq2seq"}, "cannot take a Dataset, since"),
    ],
)
def test_what_cannot_be_trained_on_is_explained(own, source, options, message):
    with pytest.raises(tb.InputError, match=message):
        dataset_of(own(source, **options))
