"""Writes a trained model as safetensors, pt2 or ONNX, and checks the file by reading it back."""

import copy
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from importlib.util import find_spec
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.data.input_group import InputGroup, ModelInputs, tensors_of
from workbench_core.backend.export.weights_only import export_weights
from workbench_core.backend.inference.trained import TrainedModel, as_list
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tricks.layer_changes import recorded_changes
from workbench_core.errors import InputError, RunFailed, first_line
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.outputs import creating
from workbench_core.store.run import read_contents

Reloaded = Callable[[ModelInputs], list[Tensor]]
"""The model as it was read back from a file."""

_TOLERANCE = 1e-4
"""How far the file's outputs may be from the model's, as a fraction of the largest output."""
_OTHER_FORMATS = "Export it as safetensors or as a script."


def export_trained(run: Path, kind: str, path: Path, replace: bool = False) -> str:
    """Like `export_model`, from a run's file. Weights alone need no watched or live model."""
    contents = read_contents(run)
    if kind == "safetensors" and watched_script(contents.facts):
        return export_weights(run, path, replace)
    if kind == "safetensors" and contents.facts.get("live", {}).keys() - {"data"}:
        described = TrainedModel.of(run, contents, names=())
        first = next(iter(described.experiment.models))
        note = export_weights(run, path, replace, first, _metadata(described, kind))
    else:
        note = export_model(TrainedModel.load(run), kind, path, replace)
    if kind == "safetensors":
        for name in recorded_changes(contents.facts):
            note += (
                f" Weights alone do not hold {TRICKS.get(name).title}, which the model needs. "
                "Add the lines on that trick's card, or export as pt2 or onnx."
            )
    return note


def export_model(trained: TrainedModel, kind: str, path: Path, replace: bool = False) -> str:
    """Returns a sentence on what the check found. A file that fails the check is not kept."""
    if kind != "safetensors" and trained.task.untraceable:
        reason = trained.task.untraceable
        raise InputError(f"{kind} cannot hold this model: {reason}. {_OTHER_FORMATS}")
    form = trained.input_form
    if kind != "safetensors" and form is not None and not form.has_rows:
        raise InputError(
            f"{kind} cannot hold this model for any batch size, because its inputs do not all "
            f"have a row for each sample. {_OTHER_FORMATS}"
        )
    with creating(path, replace) as temporary:
        try:
            with _quiet():
                difference, largest_output = _write_and_compare(trained, kind, temporary)
        except (InputError, OSError):
            raise
        except Exception as error:  # Exporters trace the model's own code, and raise all sorts.
            reason = first_line(_root_cause(error))
            raise RunFailed(f"{kind} cannot hold this model: {reason} {_OTHER_FORMATS}") from None
        if not difference <= _TOLERANCE * max(1, largest_output):  # NaN fails too.
            raise RunFailed(
                f"The {kind} file's outputs differed from the model's by {difference:.2g}, so it "
                "was not kept."
            )
    note = f"Read back, its outputs differ from the model's by at most {difference:.1g}."
    if trained.task.takes_any_length:
        note += (
            f" It takes token ids, batch x length, of any length up to {trained.model_shape[0]:,}."
        )
    exported, *others = trained.models
    for name in others:
        note += f" It holds the {exported}; the {name} stays in the run file."
    for trick in trained.tricks:
        if kind == "safetensors":
            note += f" It holds only weights, so your own code must repeat '{trick.entry.name}'."
        else:
            note += f" It includes the trick '{trick.entry.name}'."
    return note


def _write_and_compare(trained: TrainedModel, kind: str, path: Path) -> tuple[float, float]:
    """Returns the largest difference between the file and the model, and the largest output."""
    example, *others = _made_up_batches(trained)
    reloaded = _WRITERS[kind](trained, example, _metadata(trained, kind), path)
    differences = []
    magnitudes = []
    for inputs in others:
        for actual, expected in zip(reloaded(inputs.clone()), trained.outputs(inputs), strict=True):
            differences.append(_largest(actual - expected))
            magnitudes.append(_largest(expected))
    return max(differences), max(magnitudes)


def _made_up_batches(trained: TrainedModel) -> list[ModelInputs]:
    """The batch to trace with, and then some of other sizes, which the file must take too."""
    generator = torch.Generator().manual_seed(0)
    if not trained.task.takes_any_length:
        return [trained.made_up_inputs(batch_size, generator) for batch_size in (2, 3, 1)]
    (longest,) = trained.model_shape
    shapes = ((2, longest), (3, max(longest // 2, 1)), (1, longest), (1, 1))
    return [trained.made_up_texts(batch_size, length, generator) for batch_size, length in shapes]


def _metadata(trained: TrainedModel, kind: str) -> dict[str, str]:
    metadata = {
        "classes": json.dumps(trained.classes),
        "preprocessing": json.dumps(trained.preprocessing()),
    }
    if activation := _activation(trained, kind):
        metadata["activation"] = json.dumps(activation)
    if trained.tricks:
        options = {trick.entry.name: trick.options.to_table() for trick in trained.tricks}
        metadata["tricks"] = json.dumps(options)
    return metadata


def _activation(trained: TrainedModel, kind: str) -> str:
    """What turns the outputs of the file's model into probabilities, if they need it."""
    activation = trained.task.activation
    if kind != "safetensors" or not activation:
        return activation
    # Weights alone go back into the user's class, without the hooks that adapt its outputs.
    name, spec = next(iter(trained.experiment.models.items()))
    if spec.options.ends_with != "logits":
        return ""
    notes = trained.plan.models.get(name)
    return "sigmoid" if notes is not None and notes.one_logit else activation


def _largest(values: Tensor) -> float:
    return float(values.abs().max()) if values.numel() else 0.0


def _root_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None:
        error = error.__cause__
    return error


@contextmanager
def _quiet() -> Iterator[None]:
    """Silences the exporters, which log and warn a great deal. It also switches gradients off."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()), torch.no_grad():
            yield
    finally:
        logging.disable(logging.NOTSET)


class WithPlainInputs(nn.Module):
    """Takes a model's inputs as separate tensors, since a traced program knows nothing else."""

    def __init__(self, model: nn.Module, example: ModelInputs) -> None:
        super().__init__()
        self.model = model
        self.group = example if isinstance(example, InputGroup) else None

    def forward(self, *tensors: Tensor) -> object:
        if self.group is None:
            return self.model(tensors[0])
        return self.model(self.group.with_tensors(tensors, tensors[0].shape[0]))


def _to_trace(trained: TrainedModel, example: ModelInputs, batch: object) -> tuple[nn.Module, Any]:
    """The module to trace, and its dynamic shapes. `batch` marks the first dimension."""
    if trained.task.takes_any_length:
        return trained.predictor, ({0: batch, 1: torch.export.Dim.AUTO},)
    if trained.input_form is None:
        return trained.predictor, ({0: batch},)
    # A collate function may pad each batch to another length.
    shapes = tuple(
        {0: batch} | dict.fromkeys(range(1, tensor.ndim), torch.export.Dim.AUTO)
        for tensor in tensors_of(example)
    )
    return WithPlainInputs(trained.predictor, example).eval(), (shapes,)


def _input_names(trained: TrainedModel) -> list[str]:
    form = trained.input_form
    if form is None or not form.grouped:
        return ["inputs"]
    return list(form.names) or [f"inputs{place}" for place in form.labels]


def _write_safetensors(
    trained: TrainedModel, example: ModelInputs, metadata: dict[str, str], path: Path
) -> Reloaded:
    from safetensors.torch import load, save

    # The tensors are copied, since the format refuses tied weights.
    state = {key: value.contiguous().clone() for key, value in trained.model.state_dict().items()}
    path.write_bytes(save(state, {**metadata, "format": "pt"}))
    reloaded = copy.deepcopy(trained.model)
    for tensor in reloaded.state_dict().values():
        tensor.zero_()
    load_whole(reloaded, load(path.read_bytes()))
    return lambda inputs: as_list(trained.for_predicting(reloaded)(inputs))


def _write_pt2(
    trained: TrainedModel, example: ModelInputs, metadata: dict[str, str], path: Path
) -> Reloaded:
    model, shapes = _to_trace(trained, example, torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, tensors_of(example), dynamic_shapes=shapes)
    extra_files = {f"{name}.json": text for name, text in metadata.items()}
    archive = BytesIO()  # torch's own writer aborts the process if the disk is full.
    torch.export.save(program, archive, extra_files=extra_files)
    path.write_bytes(archive.getbuffer())
    with path.open("rb") as file:
        reloaded = torch.export.load(file).module()
    return lambda inputs: as_list(reloaded(*tensors_of(inputs)))


def _write_onnx(
    trained: TrainedModel, example: ModelInputs, metadata: dict[str, str], path: Path
) -> Reloaded:
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError("ONNX is not installed. Install Trickbench with its 'onnx' extra.")
    import onnxruntime

    name = trained.task.script_parts().outputs
    output_count = len(trained.outputs(example))
    model, shapes = _to_trace(trained, example, "batch")
    input_names = _input_names(trained)
    program = torch.onnx.export(
        model,
        tensors_of(example),
        input_names=input_names,
        output_names=[name, *(f"{name}{number}" for number in range(2, output_count + 1))],
        dynamic_shapes=shapes,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    program.model.metadata_props.update(metadata)
    path.write_bytes(program.model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])

    def reloaded(inputs: ModelInputs) -> list[Tensor]:
        arrays = dict(zip(input_names, map(Tensor.numpy, tensors_of(inputs)), strict=True))
        feed = {each.name: arrays[each.name] for each in session.get_inputs()}
        return [torch.from_numpy(each) for each in session.run(None, feed)]

    return reloaded


_WRITERS = {"safetensors": _write_safetensors, "pt2": _write_pt2, "onnx": _write_onnx}
