"""Writes the part of a script that defines `make_model()`, which builds the run's first weights."""

import builtins
from collections.abc import Collection, Mapping
from dataclasses import replace

from workbench_core.backend.export.assembly import assemble, names_needed_by
from workbench_core.backend.export.graph_code import GraphClasses, layer_constructors
from workbench_core.backend.export.names import names_read_in, renamed
from workbench_core.backend.export.rendering import name_of, render
from workbench_core.backend.models.build import own_paths, seed_weights
from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.request import BuiltModel
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.backend.tasks.base import Task
from workbench_core.spec.catalog.snippets import Snippet, join
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.model import ModelSpec


def models_code(task: Task, built: Mapping[str, BuiltModel], reserved: Collection[str]) -> Snippet:
    """The code for all of a task's models. Its classes avoid the `reserved` names."""
    makers = {}
    for name, spec in task.experiment.models.items():
        shape = task.input_shape(name)
        makers[name] = _maker(
            name, spec, built[name], shape, task.outputs(name), task.sizes(), reserved
        )
    if list(makers) == ["main"]:
        return makers["main"]
    return render("several_models", makers=makers)


def short_model_code(
    task: Task, name: str, built: BuiltModel, reserved: Collection[str]
) -> tuple[list[Snippet], str]:
    """The definitions that one model needs in the short script, and the expression that builds it.

    A drawn graph's layers keep the weights that PyTorch gives them.
    """
    spec = task.experiment.models[name]
    stem = "model" if name == "main" else name
    definitions: list[Snippet] = []
    lines = [built.plain_lines.get(line.lines, line) for line in built.lines]
    if not spec.imported:
        shape, outputs = task.input_shape(name), task.outputs(name)
        placement = infer_shapes(spec.nodes, shape, outputs, model_key(name), task.sizes())
        needed = names_needed_by([*lines, *layer_constructors(spec.nodes, placement)])
        taken = {*reserved, *needed, *vars(builtins)}
        definitions = GraphClasses(spec.nodes, placement, stem.capitalize(), taken).code(short=True)
        if not lines:
            return definitions, f"{stem.capitalize()}()"
        lines = [Snippet(f"model = {stem.capitalize()}()"), *lines]
    body = join(*lines)
    takes_seed = "SEED" in names_read_in(body.lines)
    body = replace(body, lines=renamed(body.lines, {"SEED": "seed"}))
    maker = render("short/make_model", name=stem, body=body, takes_seed=takes_seed)
    return [*definitions, maker], f"make_{stem}({'SEED' if takes_seed else ''})"


def model_script(
    spec: ModelSpec,
    built: BuiltModel,
    shape: Shape,
    outputs: int,
    seed: int,
    sizes: Mapping[str, int] | None = None,
) -> str:
    """A script that defines `make_model()` for one model, and nothing else."""
    preamble = Snippet("", imports=("import torch",), constants={"SEED": seed})
    code = _maker("main", spec, built, shape, outputs, sizes or {}, names_needed_by([preamble]))
    return assemble("Defines a model in plain PyTorch.", preamble, {"The model": code})


def _maker(
    name: str,
    spec: ModelSpec,
    built: BuiltModel,
    shape: Shape,
    outputs: int,
    sizes: Mapping[str, int],
    reserved: Collection[str],
) -> Snippet:
    """The function that builds the model called `name`, after the classes that it needs."""
    key = model_key(name)
    if name == "main":
        name = "model"
    if spec.imported:
        return render("make_model", name=name, classes=[], class_name=None, changes=built.lines)
    placement = infer_shapes(spec.nodes, shape, outputs, key, sizes)
    seeding = name_of(seed_weights)
    needed = names_needed_by([seeding, *built.lines, *layer_constructors(spec.nodes, placement)])
    taken = {*reserved, *needed, *vars(builtins)}
    return render(
        "make_model",
        name=name,
        classes=GraphClasses(spec.nodes, placement, name.capitalize(), taken).code(),
        class_name=name.capitalize(),
        seed_weights=seeding,
        key=key,
        skipped=tuple(own_paths(spec.nodes)),
        changes=built.lines,
    )
