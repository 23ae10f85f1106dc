"""Hugging Face models, from tiny folders. Only the exhaustive tests use the hub."""

import json
import runpy
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import workbench_core as tb
from tests.support.hugging_face import CONTEXT, write_distilbert, write_gpt2, write_vit
from tests.support.runs import assert_same_run, fact
from tests.support.scripts import export_script, run_script, score_of_the_runs_weights
from tests.support.tasks import write_reviews
from workbench_core import Experiment, InputError, load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.session import Session
from workbench_core.backend.models.attention import attention_weights
from workbench_core.backend.models.hugging_face import hub
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.training.builders import make_models, make_task
from workbench_core.lessons.files import files_needed, load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.catalog.task_options import Sampling
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import save_experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.spec.protocol.models import ShapesRequest
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents

TASKS = ("language_model", "text_classification", "classification")
OWN_CONFIG = """
from transformers import ViTConfig

class OwnConfig(ViTConfig):
    model_type = "own-vit"
"""
OWN_MODEL = """
from pathlib import Path
from transformers import ViTForImageClassification
from .own_config import OwnConfig

Path({marker!r}).touch()

class OwnModel(ViTForImageClassification):
    config_class = OwnConfig
"""


@pytest.fixture(scope="module")
def experiments(tmp_path_factory):
    """For each task, four steps of a tiny pretrained model."""
    folder = tmp_path_factory.mktemp("hugging-face")
    reviews = write_reviews(folder / "reviews.csv", 40)
    shutil.copy(reviews, folder / "corpus.txt")
    pixels = np.random.default_rng(0).integers(256, size=(3, 8, 20, 24, 3), dtype=np.uint8)
    for name, images in zip(("bird", "cat", "dog"), pixels, strict=True):
        (folder / "pets" / name).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / "pets" / name / f"{number}.png")
    parts = {
        "language_model": (write_gpt2(folder / "gpt2"), {"source": "corpus.txt", "context": 16}),
        "text_classification": (
            write_distilbert(folder / "bert"),
            {"source": "reviews.csv", "context": 32},
        ),
        "classification": (write_vit(folder / "vit"), {"source": "pets", "validation": 0.25}),
    }
    train = {"steps": 4, "batch_size": 4, "lr": 5e-4, "device": "cpu", "threads": 1}
    return {
        task: Experiment.from_table(
            {"task": task, "data": data, "model": {"source": source}, "train": train}, folder
        )
        for task, (source, data) in parts.items()
    }


def build(experiment, settings=None):
    experiment = experiment.with_values(settings or {})
    task = make_task(experiment, Preprocessing(dataset_of(experiment)))
    return task, make_models(task)["main"]


def with_copied_model(experiment, folder):
    shutil.copytree(experiment.models["main"].folder, folder)
    return experiment.with_values({"model.source": f"hf:{folder}"})


def edit_config(folder, **values):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def reference(auto_class, name):
    import transformers

    with hub.quiet():
        return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False)


def assert_loss_of_transformers(experiment, name):
    task, built = build(experiment)
    theirs = reference("AutoModelForCausalLM", name)
    text = Path(experiment.data.sources[0]).read_text()
    ids = reference("AutoTokenizer", name)(text[:2000])["input_ids"]
    context = experiment.data.context
    assert task.tokenizer.encode(text[:2000]) == ids
    tokens = torch.tensor(ids[: 4 * (context + 1)]).view(4, -1)
    batch = {"inputs": tokens[:, :-1], "targets": tokens[:, 1:]}
    with torch.no_grad():
        ours = task.loss({"main": built.model.eval()}, batch)
        expected = theirs(tokens, labels=tokens).loss
    print(f"Ours: {ours.sum / ours.weight:.7f}. Theirs: {expected:.7f}.")
    torch.testing.assert_close(ours.sum / ours.weight, expected, rtol=1e-6, atol=0)
    return built.model, batch["inputs"]


def test_a_cache_of_keys_and_values_changes_no_text(experiments):
    task, built = build(experiments["language_model"])
    model, lengths = built.model.eval(), []
    model.model.transformer.wte.register_forward_pre_hook(
        lambda _, inputs: lengths.append(inputs[0].shape[1])
    )
    sampling, cpu = Sampling(prompt="the film", length=20, temperature=0.05), torch.device("cpu")
    with torch.no_grad():
        cached = task.write(model, sampling, 0, cpu)
        assert lengths == [6] + [1] * 10 + [16] * 9  # The context has 16 tokens.
        assert cached == task.write(lambda ids: model(ids), sampling, 0, cpu)
    assert len(set(cached.ids[6:])) > 5


def test_a_run_warns_of_a_rate_that_would_undo_the_pretraining(experiments, fit):
    hasty = experiments["text_classification"].with_values({"train.lr": 0.003, "train.steps": 1})
    assert any("with a train.lr near 5e-05" in warning for warning in fit({}, hasty).warnings)
    for harmless in ({"train.lr": 1e-4}, {"tricks.freeze": True}, {"model.pretrained": False}):
        assert build(hasty, harmless)[1].advice is None


def test_a_text_stops_at_the_end_token(experiments):
    task, _ = build(experiments["language_model"])
    tokenizer = task.tokenizer
    script = [*tokenizer.encode("a cat"), tokenizer.end_id, *tokenizer.encode("a dog")]

    def recite(ids):
        return torch.eye(tokenizer.size)[script[1 : ids.shape[1] + 1]][None]

    written = task.write(recite, Sampling(prompt="a", temperature=0), 0, torch.device("cpu"))
    assert written.text == " cat" and written.is_complete


def test_a_project_with_a_tokenizer_may_move_between_teacher_and_student(
    experiments, fit, tmp_path
):
    pretrained = experiments["text_classification"]
    shutil.copytree(pretrained.models["main"].folder, tmp_path / "old" / "tokenizer")
    drawn = {"model": {"source": "bag-of-words"}, "data.tokenizer": tmp_path / "old" / "tokenizer"}
    teacher = fit(drawn, pretrained)
    save_experiment(teacher.experiment, tmp_path / "old" / "student.toml")
    (tmp_path / "old").rename(tmp_path / "new")
    student = load_experiment(tmp_path / "new" / "student.toml")
    assert student.data.tokenizer_path == tmp_path / "new" / "tokenizer"
    taught = fit({"tricks.distillation.teacher": str(teacher.path)}, student)
    assert taught.tricks["distillation"]["effective"]


def test_a_language_model_has_the_loss_that_transformers_gives(experiments, capfd):
    experiment = experiments["language_model"]
    model, ids = assert_loss_of_transformers(experiment, experiment.models["main"].folder)
    weights = torch.stack(attention_weights(model, ids))
    assert weights.shape == (2, 4, 2, 16, 16) and not weights.triu(1).any()
    torch.testing.assert_close(weights.sum(-1), torch.ones(2, 4, 2, 16))
    assert capfd.readouterr().err == ""


@pytest.mark.exhaustive
def test_distilgpt2_has_the_loss_that_transformers_gives(experiments):
    settings = {"model.source": "hf:distilbert/distilgpt2", "data.context": 64}
    experiment = experiments["language_model"].with_values(settings)
    assert_loss_of_transformers(experiment, "distilbert/distilgpt2")


@pytest.mark.parametrize("model_of", ["text_classification", "language_model"])
def test_padding_does_not_change_a_classifiers_output(experiments, model_of):
    source = experiments[model_of].models["main"].source
    task, built = build(experiments["text_classification"], {"model.source": source})
    padding, model = task.schema.details["padding_id"], built.model.eval()
    padded = model(torch.tensor([[7, 8, 9, padding, padding], [9, 8, 7, 6, 5]]))
    torch.testing.assert_close(padded[:1], model.model(torch.tensor([[7, 8, 9]])).logits)


def test_a_kept_head_is_put_into_the_order_of_the_datas_classes(experiments):
    experiment = experiments["classification"]
    task, built = build(experiment)
    theirs = reference("AutoModelForImageClassification", experiment.models["main"].folder)
    images = torch.randn(2, 3, 16, 16)
    columns = [theirs.config.label2id[name] for name in task.schema.classes]
    assert columns == [2, 0, 1]
    torch.testing.assert_close(built.model.eval()(images), theirs(images).logits[:, columns])


def test_a_head_for_as_many_other_classes_is_new_and_keyed_by_the_seed(experiments, tmp_path):
    source = write_distilbert(tmp_path, labels=("spam", "ham"))
    theirs = reference("AutoModelForSequenceClassification", tmp_path)
    experiment = experiments["text_classification"].with_values({"model.source": source})
    built = [build(experiment, {"seed": seed})[1] for seed in (1, 1, 2)]
    first, again, other = (each.model.model.classifier.weight for each in built)
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not torch.equal(first, theirs.classifier.weight)
    assert torch.equal(built[0].model.model.pre_classifier.weight, theirs.pre_classifier.weight)
    assert "The head is new" in built[0].notes[0] and not built[0].pretrained.missing


def test_images_are_prepared_as_the_models_processor_does_it(experiments):
    task, _ = build(experiments["classification"])
    image = Image.open(Path(task.experiment.data.sources[0], "bird", "0.png"))
    processor = hub.load_image_processor(str(task.experiment.models["main"].folder))
    theirs = processor(image, return_tensors="pt")["pixel_values"]
    ours = torch.tensor(task.preprocessing.picture(0)).permute(2, 0, 1)[None] / 255
    torch.testing.assert_close(ours, task.schema.denormalised(theirs), rtol=0, atol=1.5 / 255)


def test_weights_of_16_bits_become_float32_and_no_kernel_is_fetched(experiments, tmp_path):
    experiment = with_copied_model(experiments["language_model"], tmp_path / "model")
    with hub.quiet():
        theirs = reference("AutoModelForCausalLM", tmp_path / "model")
        theirs.bfloat16().save_pretrained(tmp_path / "model")
    edit_config(tmp_path / "model", attn_implementation="no such kernel")
    model = build(experiment)[1].model.model
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}
    assert model.config._attn_implementation == "sdpa"


def test_without_pretrained_weights_any_tokenizer_and_size_will_do(experiments):
    settings = {"data.tokenizer": "characters", "model.pretrained": False}
    settings["model.arguments"] = {"num_hidden_layers": 1}
    task, built = build(experiments["language_model"], settings)
    assert built.output_shapes == [(16, task.outputs("main"))] and task.outputs("main") < 40
    assert len(built.model.model.transformer.h) == 1


@pytest.mark.parametrize(
    ("task", "settings", "model_of", "message"),
    [
        ("language_model", {"data.context": CONTEXT + 1}, None, f"at most {CONTEXT} tokens"),
        ("language_model", {"data.tokenizer": "bytes"}, None, "other ids than"),
        ("language_model", {"model.arguments": {"n_layers": 1}}, None, "mean 'n_layer'"),
        ("language_model", {}, "text_classification", "is a masked language model"),
        ("text_classification", {"data.tokenizer": "bytes"}, None, "knows only"),
        ("classification", {}, "language_model", "is not a classifier of images"),
        ("classification", {"model.source": "hf:./nowhere"}, None, "Cannot read .*config.json"),
    ],
)
def test_what_does_not_fit_is_refused(experiments, task, settings, model_of, message):
    source = experiments[model_of or task].models["main"].source
    with pytest.raises(InputError, match=message):
        build(experiments[task], {"model.source": source} | settings)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "bert"}, "is a masked language model"),
        ({"model_type": "bart"}, "is an encoder-decoder model"),
        ({"model_type": "vit"}, "is not a causal language model"),
        ({"model_type": "later"}, "Upgrade transformers"),
        ({"quantization_config": {"bits": 4}}, "is quantised"),
    ],
)
def test_other_kinds_of_language_model_are_refused(experiments, tmp_path, config, message):
    experiment = with_copied_model(experiments["language_model"], tmp_path / "model")
    edit_config(tmp_path / "model", **config)
    with pytest.raises(InputError, match=message):
        build(experiment)


def test_a_missing_extra_is_named(experiments, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="'hf' extra"):
        build(experiments["classification"])


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "mirrored" in self.path:
            self.send_response(403)
        elif "gated" in self.path:
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
        else:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def test_the_hubs_refusals_are_explained(monkeypatch, tmp_path):
    import huggingface_hub

    server = HTTPServer(("127.0.0.1", 0), RefusingHub)
    here = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path}
    download = partial(huggingface_hub.hf_hub_download, token=False, etag_timeout=5, **here)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        for name, message in (
            ("a/gated", "Accept its terms"),
            ("a/b", "no model 'a/b'"),
            ("a/mirrored", "status 403. Check the name"),
        ):
            with pytest.raises(InputError, match=message):
                hub.read_config(name, "model.source")
    finally:
        server.shutdown()
        server.server_close()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="cannot be reached"):
        hub.read_config("a/b", "model.source")


def test_an_adapters_folder_is_not_taken_for_a_model(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="only an adapter"):
        hub.read_config(str(tmp_path), "model.source")


class WritesMarker:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_pickled_weights_are_read_only_if_they_are_tensors(experiments, tmp_path):
    folder, marker = tmp_path / "model", tmp_path / "marker"
    experiment = with_copied_model(experiments["language_model"], folder)
    weights = build(experiment)[1].model.model.state_dict()
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    torch.testing.assert_close(build(experiment)[1].model.model.state_dict(), weights)
    torch.save(weights | {"more": WritesMarker(marker)}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="could run code"):
        build(experiment)
    assert not marker.exists()


def test_a_models_own_code_runs_only_once_it_is_trusted(experiments, tmp_path, fit, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("transformers asked"))
    monkeypatch.setattr(user_code, "trusted", set())
    folder, marker = tmp_path / "project" / "own-model", tmp_path / "marker"
    experiment = with_copied_model(experiments["classification"], folder)
    (folder / "own_config.py").write_text(OWN_CONFIG)
    (folder / "own_model.py").write_text(OWN_MODEL.format(marker=str(marker)))
    classes = {
        "AutoConfig": "own_config.OwnConfig",
        "AutoModelForImageClassification": "own_model.OwnModel",
    }
    edit_config(folder, model_type="own-vit", auto_map=classes)
    experiment = experiment.with_values({})
    assert experiment.python_files() == [folder / "own_model.py"]
    with pytest.raises(InputError, match="pass --trust"):
        build(experiment)
    assert not marker.exists()

    user_code.trust(experiment.python_files())
    run = fit(base=experiment)
    assert run.status == "finished" and marker.exists()
    assert {Path(file).name for file in fact(run, "files")} == {"own_model.py", "own_config.py"}
    assert fact(run, "plan")["input_shape"] == [3, 16, 16]
    (folder / "own_config.py").write_text(OWN_CONFIG + "# An edit.\n")
    with pytest.raises(InputError, match=r"own_config\.py is Python code"):
        build(experiment)


def test_a_folder_is_named_from_the_experiments_file(experiments, tmp_path):
    experiment = with_copied_model(experiments["classification"], tmp_path / "old" / "vit")
    for source in ("hf:./vit", "hf:vit", "vit"):
        assert experiment.with_values({"model.source": source}, tmp_path / "old") == experiment
    on_hub = experiment.with_values({"model.source": "hf:google/vit"}, tmp_path / "old")
    assert on_hub.models["main"].folder is None and on_hub.models["main"].weights == "hub"
    save_experiment(experiment, tmp_path / "old" / "a.toml")
    (tmp_path / "old").rename(tmp_path / "new")
    moved = load_experiment(tmp_path / "new" / "a.toml")
    assert moved.models["main"].folder == tmp_path / "new" / "vit"


def test_a_folder_is_packed_into_a_lesson(experiments, tmp_path):
    source = experiments["classification"].models["main"].source
    arms = {
        "a": {"name": "Pretrained"},
        "b": {"name": "Random", "set": {"model.pretrained": False}},
    }
    table = {"title": "Hub", "experiment": {"model": {"source": source}}}
    table["rounds"] = [{"question": "Which?", "explanation": "So.", "expect": "a", **arms}]
    lesson = Lesson.from_table(table, tmp_path)
    names = sorted(file.name for file in files_needed(lesson))
    assert names == ["config.json", "model.safetensors", "preprocessor_config.json"]
    save_lesson(lesson, tmp_path / "a.lesson")
    folder = load_lesson(tmp_path / "a.lesson").experiment.models["main"].folder
    assert folder.is_relative_to(tmp_path) and sorted(f.name for f in folder.iterdir()) == names


def test_a_model_opens_as_its_tree_of_modules(experiments):
    report = handle(ShapesRequest(experiments["language_model"]), ignore_progress)["main"]
    block = next(box for box in report.box.walk() if box.layer == "model.transformer.h.1")
    assert block.shape == [16, 16] and block.flops > 0 and block.parameters == 3280


@pytest.mark.parametrize(
    "task", [TASKS[0], *(pytest.param(task, marks=pytest.mark.slow) for task in TASKS[1:])]
)
def test_a_run_resumes_exactly_and_evaluates_without_its_folder(experiments, fit, tmp_path, task):
    experiment = with_copied_model(experiments[task], tmp_path / "model")
    whole, stopped = fit(base=experiment), fit(base=experiment, stop_at=2)
    shutil.rmtree(tmp_path / "model")
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)
    scores = handle(EvaluateRequest(whole.path, "val", (), "cpu"), ignore_progress)
    score = scores.metrics["loss"] if task == "language_model" else scores.accuracy
    assert score == pytest.approx(whole.metrics[fact(whole, "plan")["main_metric"]], rel=1e-5)


def test_a_folder_is_found_where_it_has_moved_with_its_run(experiments, tmp_path):
    experiment = with_copied_model(experiments["classification"], tmp_path / "old" / "vit")
    Session(tmp_path / "old" / "run.h5").start(experiment.with_values({"train.steps": 1}))
    run = (tmp_path / "old").rename(tmp_path / "new") / "run.h5"
    moved = Places(read_contents(run).facts, run).experiment()
    assert moved.models["main"].folder == tmp_path / "new" / "vit"


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_tricks_take_effect_and_both_scripts_repeat_the_run(experiments, fit, tmp_path, task):
    tricks = {"histograms": True, "checkpointing": True, "amp": {"dtype": "bf16"}}
    run = fit({"tricks": tricks}, experiments[task])
    assert all(run.tricks[name]["effective"] for name in tricks), run.tricks
    script, _ = export_script(run, tmp_path / "exact")
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], atol=1e-5)

    frozen = fit({"tricks.freeze": True}, experiments[task])
    before = build(experiments[task])[1].model.state_dict()
    after = frozen.weights()
    changed = {key.split(".")[-2] for key in after if not np.array_equal(after[key], before[key])}
    tied_head = {"ln_f", "lm_head", "wte"}  # The head is the embedding too.
    heads = [tied_head, {"pre_classifier", "classifier"}, {"classifier"}]
    assert changed == heads[TASKS.index(task)]
    short_script, _ = export_script(frozen, tmp_path / "short", "short-script")
    make_model = runpy.run_path(str(short_script))["make_model"]
    torch.manual_seed(frozen.experiment.seed)
    in_script = make_model()
    torch.testing.assert_close(in_script.state_dict(), before, rtol=0, atol=0)
    metric = fact(frozen, "plan")["main_metric"]
    score = score_of_the_runs_weights(short_script, frozen)[metric.removeprefix("val/")]
    assert score == pytest.approx(frozen.metrics[metric], rel=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "most_waits"), list(zip(TASKS, (1, 1, 0), strict=True)))
def test_a_model_trains_on_the_stand_in_gpu(experiments, fit, stand_in_gpu, task, most_waits):
    """transformers reads a value from the device as it chooses a text model's attention mask."""
    assert fit({"train.device": "cuda"}, experiments[task]).status == "finished"
    cost = stand_in_gpu.step_cost()
    assert cost.waits.total() <= most_waits, cost


@pytest.mark.exhaustive
@pytest.mark.parametrize("task", TASKS)
def test_a_model_compiles_to_one_graph(experiments, fit, task):
    evidence = fit({"tricks.compile": True}, experiments[task]).tricks["compile"]
    assert evidence["effective"] and evidence["evidence"]["graph_breaks"] == 0, evidence


@pytest.mark.exhaustive
@pytest.mark.parametrize("task", TASKS)
def test_a_model_trains_on_two_ranks(experiments, fit, task):
    run = fit({"tricks.ddp": {"ranks": 2}}, experiments[task])
    assert run.status == "finished" and run.tricks["ddp"]["effective"]


@pytest.mark.exhaustive
def test_a_folder_travels_to_a_host(sshd, experiments, fit, tmp_path):
    experiment = experiments["text_classification"]
    run = tb.train(experiment, on="lab", out=tmp_path / "there.h5", progress=False)
    assert run.experiment == experiment and list(sshd.home.rglob("model.safetensors"))
    assert_same_run(run, fit(base=experiment))
