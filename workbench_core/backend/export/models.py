"""Writes a trained model as safetensors, pt2 or ONNX, and checks each file against it."""

import copy
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import torch
from torch import Tensor

from workbench_core.backend.inference.trained import TrainedModel, as_list
from workbench_core.backend.models.surgery import load_whole
from workbench_core.errors import InputError, RunFailed, first_line
from workbench_core.store.outputs import creating

Reloaded = Callable[[Tensor], list[Tensor]]
_TOLERANCE = 1e-4
"""Of the largest output."""


def export_model(trained: TrainedModel, kind: str, path: Path, replace: bool = False) -> str:
    """Returns what the check found. A file that fails it is not kept."""
    if kind != "safetensors" and trained.task.untraceable:
        raise InputError(
            f"{kind} cannot hold this model: {trained.task.untraceable}. Export it as safetensors "
            "or as a script."
        )
    draws = torch.Generator().manual_seed(0)
    example, *probes = (
        torch.rand(size, *trained.model_shape, generator=draws) for size in (2, 3, 1)
    )
    about = {
        "classes": json.dumps(trained.classes),
        "preprocessing": json.dumps(trained.preprocessing()),
    }
    with creating(path, replace) as draft:
        try:
            with _quiet():
                reloaded = _WRITERS[kind](trained, example, about, draft)
                pairs = [
                    pair
                    for x in probes
                    for pair in zip(reloaded(x.clone()), trained.outputs(x), strict=True)
                ]
        except (InputError, OSError):
            raise
        except Exception as error:  # Exporters trace the model's own code, and raise all sorts.
            while error.__cause__ is not None:
                error = error.__cause__  # type: ignore[assignment]
            raise RunFailed(
                f"{kind} cannot hold this model: {first_line(error)} Export it as "
                "safetensors or as a script."
            ) from None
        gap = max(_largest(theirs - ours) for theirs, ours in pairs)
        if not gap <= _TOLERANCE * max(1, *(_largest(ours) for _, ours in pairs)):
            raise RunFailed(
                f"The {kind} file's outputs differed from the model's by {gap:.2g}, so it "
                "was not kept."
            )
    first, *others = trained.models
    left = "".join(f" It holds the {first}; the {name} stays in the run file." for name in others)
    return f"Read back, its outputs differ from the model's by at most {gap:.1g}.{left}"


def _largest(values: Tensor) -> float:
    return float(values.abs().max()) if values.numel() else 0.0


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()), torch.no_grad():
            yield
    finally:
        logging.disable(logging.NOTSET)


def _safetensors(
    trained: TrainedModel, example: Tensor, about: dict[str, str], path: Path
) -> Reloaded:
    from safetensors.torch import load, save

    # Copies, since the format refuses tied weights.
    state = {key: value.contiguous().clone() for key, value in trained.model.state_dict().items()}
    path.write_bytes(save(state, {**about, "format": "pt"}))
    twin = copy.deepcopy(trained.model)
    for tensor in twin.state_dict().values():
        tensor.zero_()
    load_whole(twin, load(path.read_bytes()))
    return lambda inputs: as_list(twin(inputs))


def _program(trained: TrainedModel, example: Tensor) -> torch.export.ExportedProgram:
    return torch.export.export(
        trained.model, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )


def _pt2(trained: TrainedModel, example: Tensor, about: dict[str, str], path: Path) -> Reloaded:
    with path.open("w+b") as file:
        extras = {f"{name}.json": text for name, text in about.items()}
        torch.export.save(_program(trained, example), file, extra_files=extras)
        file.seek(0)
        module = torch.export.load(file).module()
    return lambda inputs: as_list(module(inputs))


def _onnx(trained: TrainedModel, example: Tensor, about: dict[str, str], path: Path) -> Reloaded:
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError("ONNX is not installed. Install Trickbench with its 'onnx' extra.")
    import onnxruntime

    word = trained.task.script_parts().outputs
    names = [word, *(f"{word}{n}" for n in range(2, len(trained.outputs(example)) + 1))]
    program = torch.onnx.export(
        trained.model,
        (example,),
        input_names=["inputs"],
        output_names=names,
        dynamic_shapes=({0: "batch"},),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    program.model.metadata_props.update(about)
    path.write_bytes(program.model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return lambda inputs: list(map(torch.from_numpy, session.run(None, {"inputs": inputs.numpy()})))


_WRITERS = {"safetensors": _safetensors, "pt2": _pt2, "onnx": _onnx}
