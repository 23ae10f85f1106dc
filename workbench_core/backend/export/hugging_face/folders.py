"""Writes the whole model or its LoRA adapter, and checks the folder by loading it again."""

import copy
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.export.hugging_face.preprocessors import write_preprocessor
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.hugging_face import hub
from workbench_core.backend.models.hugging_face.wrappers import HuggingFaceModel
from workbench_core.backend.tricks.layer_changes import recorded_changes
from workbench_core.errors import InputError, RunFailed, first_line
from workbench_core.spec.catalog.model_trick_options import Lora
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.store.run import open_run, read_contents

_TOLERANCE = 1e-3
"""How far the folder's outputs may be from the model's, as a fraction of the largest output."""
_OTHER_FORMATS = "Export it as pt2, onnx or a script."
_PEFT_TASKS = {"tokens": "CAUSAL_LM", "texts": "SEQ_CLS"}
_SAFE_LOADING = {
    "dtype": torch.float32,
    "weights_only": True,
    "trust_remote_code": False,
    "attn_implementation": "eager",
}


def write_model(run: Path, folder: Path) -> list[str]:
    """The model, with any adapters merged into it. Returns notes for the user."""
    trained, wrapper = _load(run)
    model = wrapper.model
    with _explaining_failure("transformers"):
        model.save_pretrained(folder)
        reloaded, report = type(model).from_pretrained(
            folder, output_loading_info=True, **_SAFE_LOADING
        )
        if report["missing_keys"] or report["unexpected_keys"]:
            raise ValueError("its layers are no longer those of its configuration")
        checked = _compare(trained, wrapper, reloaded)
    notes = [checked, *write_preprocessor(trained, folder), *_notes_on_predicting(trained)]
    spec = _spec_of(trained)
    if spec.options.own_code and spec.folder is not None:
        for file in spec.folder.glob("*.py"):
            shutil.copyfile(file, folder / file.name)
        notes.append("It holds the model's own code, so loading it needs trust_remote_code=True.")
    return notes


def write_adapter(run: Path, folder: Path) -> list[str]:
    """The adapters, and the layers that trained in full. Returns notes for the user."""
    trained, wrapper = _load(run)
    options = _lora_options(trained)
    import peft

    config = peft.LoraConfig(
        task_type=_PEFT_TASKS.get(trained.task.entry.family),
        r=options.rank,
        lora_alpha=options.alpha,
        lora_dropout=options.dropout,
        target_modules="|".join(re.escape(name.removeprefix("model.")) for name in options.layers),
        modules_to_save=[name.removeprefix("model.") for name in options.trained] or None,
    )
    weights = open_run(run).weights()
    with _explaining_failure("peft"):
        adapted = peft.get_peft_model(_base_of(wrapper), config)
        for key, tensor in adapted.state_dict().items():
            if ".lora_" in key or ".modules_to_save." in key:
                own_key = key.removeprefix("base_model.").replace(".modules_to_save.default", "")
                tensor.copy_(torch.as_tensor(weights[own_key]))
        adapted.save_pretrained(str(folder), save_embedding_layers=False)
        del adapted
        reloaded = peft.PeftModel.from_pretrained(_base_of(wrapper), folder)
        checked = _compare(trained, wrapper, reloaded)
    (folder / "README.md").unlink(missing_ok=True)  # peft's model card is an empty form.
    notes = [checked, f"Load it on top of {wrapper.model.config.name_or_path}, in float32."]
    if changed := _spec_of(trained).options.arguments:
        notes.append(f"Give that model the run's model.arguments too: {json.dumps(changed)}.")
    if trained.task.entry.family != "tokens":
        # A config.json here would make transformers look for the whole model in this folder.
        arguments = {
            "id2label": wrapper.model.config.id2label,
            "label2id": wrapper.model.config.label2id,
            "ignore_mismatched_sizes": True,  # The model may have a head for other classes.
        }
        if trained.task.entry.family == "texts":
            arguments["pad_token_id"] = wrapper.model.config.pad_token_id
        (folder / "labels.json").write_text(json.dumps(arguments, indent=2), "utf-8")
        notes.append(
            "labels.json has the arguments that give that model the run's classes. Turn the keys "
            "of its id2label into integers, which JSON cannot hold."
        )
    return notes + write_preprocessor(trained, folder) + _notes_on_predicting(trained)


def _load(run: Path) -> tuple[TrainedModel, HuggingFaceModel]:
    trained = TrainedModel.load(run)
    if not isinstance(trained.model, HuggingFaceModel):
        raise InputError(
            "Only a run of a Hugging Face model, whose model.source starts with hf:, can be "
            "exported for from_pretrained. Export this one as safetensors, pt2 or onnx."
        )
    for name in recorded_changes(read_contents(run).facts):
        title = TRICKS.get(name).title
        raise InputError(f"transformers cannot build this model with {title}. {_OTHER_FORMATS}")
    return trained, trained.model


def _spec_of(trained: TrainedModel) -> ModelSpec:
    return next(iter(trained.experiment.models.values()))


def _lora_options(trained: TrainedModel) -> Lora:
    """The run's options, in which its recorded choices have replaced each `auto`."""
    whole = "Export the whole model, as hugging-face."
    for name, options in trained.experiment.tricks.items():
        entry = trained.experiment.catalog.get(name)
        if isinstance(options, Lora) and f"{entry.key}.layers" in trained.plan.choices:
            if missing := entry.missing_extra():
                raise InputError(missing)
            if _spec_of(trained).weights != "hub":
                raise InputError(
                    "The run did not start from the weights of its model.source, so its adapter "
                    f"would not fit them. {whole}"
                )
            return options
    raise InputError(f"The run trained no LoRA adapter. {whole}")


def _base_of(wrapper: HuggingFaceModel) -> Any:
    """The pretrained model that the run started from, with a head for the run's classes."""
    config = wrapper.model.config

    def load(local_files_only: bool) -> Any:
        return type(wrapper.model).from_pretrained(
            config.name_or_path,
            config=copy.deepcopy(config),
            ignore_mismatched_sizes=True,
            local_files_only=local_files_only,
            **_SAFE_LOADING,
        )

    with hub.explaining(config.name_or_path, "weights", "model.source"):
        return hub.cache_first(config.name_or_path, load)


@contextmanager
def _explaining_failure(library: str) -> Iterator[None]:
    try:
        with hub.quiet(), torch.random.fork_rng(devices=[]), torch.no_grad():
            yield
    except (InputError, RunFailed, OSError):
        raise
    except Exception as error:  # Each model's class, and the writer of safetensors, has its own.
        reason = first_line(error).rstrip(".")
        raise RunFailed(
            f"The folder for {library} cannot be made: {reason}. {_OTHER_FORMATS}"
        ) from None


def _compare(trained: TrainedModel, wrapper: HuggingFaceModel, reloaded: nn.Module) -> str:
    """Raises `RunFailed` unless the reloaded model gives the run's outputs."""
    inputs = trained.made_up_inputs(2, torch.Generator().manual_seed(0))
    twin = copy.copy(wrapper)
    twin._modules = {"model": reloaded.eval()}
    expected: Tensor = wrapper(inputs.clone())
    difference = float((twin(inputs) - expected).abs().max())
    if not difference <= _TOLERANCE * max(1, float(expected.abs().max())):  # NaN fails too.
        raise RunFailed(
            f"The folder's outputs differed from the model's by {difference:.2g}, so it was not "
            f"kept. {_OTHER_FORMATS}"
        )
    return f"Read back, its outputs differ from the model's by at most {difference:.1g}."


def _notes_on_predicting(trained: TrainedModel) -> list[str]:
    notes = [trained.failure] if trained.failure else []
    if trained.task.activation == "sigmoid":
        notes.append("Apply a sigmoid to its logits, since a sample may have several labels.")
    for trick in trained.tricks:
        notes.append(f"It holds only the model, so your own code must repeat '{trick.entry.name}'.")
    return notes
