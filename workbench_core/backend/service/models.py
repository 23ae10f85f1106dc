"""The service's answers about models: their boxes, their code, and their predictions."""

import base64
import math
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.images import resize
from workbench_core.backend.data.listing import Problem, Progress
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.engine.builders import make_models
from workbench_core.backend.inference.predict import predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.build import size_fault
from workbench_core.backend.models.factory import check_family
from workbench_core.backend.models.shapes import Fault, Inference, Placed
from workbench_core.backend.models.tracing import boxes_of
from workbench_core.backend.probes.eager_pass import modules_of
from workbench_core.backend.probes.histogram import summarise
from workbench_core.backend.tasks.base import Task
from workbench_core.errors import InputError
from workbench_core.spec.experiment.boxes import FIGURES
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.formatting import describe_weights
from workbench_core.spec.experiment.nodes import outputs_of
from workbench_core.store.checkpoints import list_checkpoints

_MOST_SHOWN, _SIDE = 60, 192
_PROBED, _MAPS = 16, 18


def survey(task: Task, name: str) -> dict[str, Any]:
    """For a drawn graph, `figures` by node and `faults`. For an imported model, its `box`."""
    spec, shape = task.experiment.models[name], task.input_shape(name)
    if spec.imported:
        made = make_models(task)[name]
        box, untraced = boxes_of(made.model, shape)
        notes = [*made.notes, *map(describe_weights, filter(None, [made.weights]))]
        if untraced:
            notes.insert(
                0,
                f"It cannot be traced ({untraced}), so this is its tree of modules. It "
                "trains all the same.",
            )
        for each in box.walk() if name != "main" else ():
            each.layer = each.layer and f"{name}.{each.layer}"
        box.parameters = sum(parameter.numel() for parameter in made.model.parameters())
        return {"box": asdict(box), "notes": notes, "faults": []}
    check_family(spec, task.entry.family, model_key(name))
    inference = Inference(task.outputs(name))
    placed = inference.place(spec.nodes, shape)
    faults = list(inference.faults.values())
    for output in outputs_of(spec.nodes):
        try:
            if output in placed and output not in inference.faults:
                task.check_output(name, placed[output].shape)
        except InputError as error:
            last = next(node for node in spec.nodes if node.id == output)
            fix = (
                task.head_for(name, placed[output].shape, last)
                if str(error.key).startswith("model")
                else None
            )
            faults.append(Fault(output if fix else "", str(error), fix))
    faults += filter(None, [None if faults else size_fault(placed)])
    figures: dict[str, Any] = {}
    _add_figures(figures, [placed], "", inference.partial)
    return {"figures": figures, "faults": list(map(asdict, faults)), "notes": []}


def _add_figures(
    figures: dict[str, Any],
    repeats: list[dict[str, Placed]],
    scope: str,
    partial: dict[str, dict[str, Placed]],
) -> None:
    """Shapes are those of a block's first repeat, and the costs those of all."""
    for name, first in repeats[0].items():
        costs = [sum(getattr(each[name], figure) for each in repeats) for figure in FIGURES[1:]]
        figures[scope + name] = [first.shape, *costs]
        if first.repeats:
            _add_figures(
                figures,
                [r for each in repeats for r in each[name].repeats],
                f"{scope}{name}.",
                partial,
            )
    for key, inner in partial.items() if not scope else ():
        _add_figures(figures, [inner], f"{key}.", {})


def features(task: Task, layer: str, run: str | None) -> dict[str, Any]:
    """A layer's output on a few samples: with a run's newest weights, or else with the first."""
    checkpoints = list_checkpoints(Path(run)) if run else []
    step = checkpoints[-1].step if checkpoints else 0
    models = (
        TrainedModel.load(Path(str(run))).models
        if step
        else {n: m.model for n, m in make_models(task).items()}
    )
    dataset, outputs = task.dataset, []
    samples = (dataset.val if len(dataset.val) else dataset.train)[:_PROBED]
    with closing(
        make_loader("fast", task.preprocessing, torch.device("cpu"), torch.contiguous_format)
    ) as loader:
        (batch,) = loader.load([samples])

    def keep(module: object, inputs: object, output: Any) -> None:
        outputs.append(tree_leaves(output)[0].clone())

    # Untrained, BatchNorm has no statistics yet, and training would use the batch's.
    with torch.no_grad(), dict(modules_of(models))[layer].register_forward_hook(keep):
        task.validation_step(
            {name: model.train(not step) for name, model in models.items()}, batch.data
        )
    if not outputs:
        raise InputError(f"The model never calls '{layer}' itself. Choose a layer inside it.")
    summary = summarise(outputs[0])
    answer = {
        "step": step,
        "counts": summary["counts"].tolist(),
        "low": summary["low"],
        "high": summary["high"],
    }
    answer["label"] = (
        "sample" if dataset.targets else f"'{dataset.classes[batch.data['targets'][0]]}'"
    )
    if outputs[0].ndim in (3, 4) and math.prod(outputs[0].shape[-2:]) > 1:
        maps = outputs[0][:1] if outputs[0].ndim == 3 else outputs[0][0, :_MAPS]
        size = min(maps.shape[1], 64), min(maps.shape[2], 64)
        maps = adaptive_avg_pool2d(maps.nan_to_num(0, 0, 0), size)
        low, high = maps.amin((1, 2), keepdim=True), maps.amax((1, 2), keepdim=True)
        answer |= _encoded(
            ((maps - low) / (high - low).clamp(min=1e-30) * 255).byte().numpy()[..., None]
        )
    return answer


def _encoded(pixels: np.ndarray) -> dict[str, Any]:
    return {"shape": pixels.shape, "pixels": base64.b64encode(pixels.tobytes()).decode()}


def picture_of(sample: np.ndarray) -> dict[str, Any]:
    """Nothing for a row of features."""
    if sample.ndim != 3:
        return {}
    scale = min(_SIDE / max(sample.shape[:2]), 1)
    return _encoded(resize(sample, *(math.ceil(side * scale) for side in sample.shape[:2])))


def guesses(run: str, inputs: list[str], progress: Progress) -> dict[str, Any]:
    """What the model makes of the first few samples, each with its picture."""
    trained, shown = TrainedModel.load(Path(run)), []
    problems: list[Problem] = []
    for each in islice(predict(trained, list(map(Path, inputs)), problems, progress), _MOST_SHOWN):
        picture = each.sample if each.answer.picture is None else each.answer.picture
        shown.append({"path": each.path, "lines": each.answer.lines, **picture_of(picture)})
    titles = (
        ["Top class", "Next"] if trained.classes else [c.capitalize() for c in trained.task.columns]
    )
    return {"run": Path(run).name, "titles": titles, "shown": shown, "problems": problems[:5]}
