"""Makes any model that an experiment states, and writes down the lines that do the same."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.models import libraries, surgery, zoo
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.call import Call, OwnClass
from workbench_core.backend.models.layer_context import LayerContext, Shape, format_shape
from workbench_core.backend.models.layers.wiring import own_call
from workbench_core.backend.models.shapes import place_layer
from workbench_core.errors import InputError, first_line, suggest
from workbench_core.spec.catalog.tasks import CODED_MODELS, DRAWABLE, TASKS, Family
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.model import LIBRARIES, ModelSpec
from workbench_core.spec.experiment.nodes import Node, outputs_of
from workbench_core.spec.experiment.user_code import split_reference
from workbench_core.spec.experiment.weights_report import WeightsReport


@dataclass
class BuiltModel:
    model: nn.Module
    lines: list[str] = field(default_factory=list)
    """The code of all but a drawn graph's own construction."""
    notes: list[str] = field(default_factory=list)
    """What was changed to suit the data."""
    outputs: int = 1
    weights: dict[str, list[str]] | None = None
    """What became of each pretrained key."""
    pretrained: WeightsReport | None = None


def make_model(
    spec: ModelSpec,
    shape: Shape,
    classes: int,
    seed: int,
    where: str = "model",
    load: bool = True,
    family: Family = "scores",
    sizes: Mapping[str, int] | None = None,
) -> BuiltModel:
    """Without `load`, pretrained weights are left unread: the caller has later ones.

    `sizes` are what the data decides of a model that is made by code, by its arguments' names.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        trained = None
        check_family(spec, family, where)
        if not spec.imported:
            made = BuiltModel(build_model(spec.nodes, shape, classes, seed, where))
        elif str(spec.source).startswith(LIBRARIES):
            made, trained = _from_library(spec, shape, classes, where, family)
        else:
            call = _constructor(spec, LayerContext((shape,), classes), sizes or {})
            made = BuiltModel(_keyed(call.make, f"{where}.source"), [f"model = {call.code()}"])
        if spec.imported:
            _fit_to_data(made, spec, shape, classes, where, family)
        if spec.weights is not None:
            _load(made, spec.weights, trained, f"{where}.pretrained", load)
        if spec.replace:
            torch.default_generator.manual_seed(seed)
            made.lines.append("torch.manual_seed(SEED)")
        for pattern, node in spec.replace:
            _replace(made, pattern, node, shape, classes, f"{where}.replace")
        if not spec.imported:
            made.outputs = len(outputs_of(spec.nodes))
        elif family in DRAWABLE:
            made.outputs = len(outputs_on(made.model, shape, spec, where))
    return made


def list_models(family: Family = "scores") -> list[str]:
    return libraries.list_models(family)


def check_family(spec: ModelSpec, family: Family, where: str) -> None:
    own = CODED_MODELS.get(str(spec.source))
    if own[0] != family if own else not (spec.imported or family in DRAWABLE):
        usual = next(t.models["main"][0] for t in TASKS if t.family == family)
        raise InputError(
            f"{spec.source or 'A drawn graph'} does not suit this task. Set {where}.source to "
            f"another, such as {usual}.",
            f"{where}.source",
        )


def _constructor(spec: ModelSpec, context: LayerContext, sizes: Mapping[str, int]) -> Call:
    given: dict[str, Any] = dict(spec.options.arguments)
    if spec.source in CODED_MODELS:
        return Call(getattr(zoo, CODED_MODELS[spec.source][1]), **{**sizes, **given})
    own = OwnClass(*split_reference(str(spec.source)) or ())
    taken = {name: size for name, size in sizes.items() if name in own.takes()}
    return own_call(str(spec.source), taken | given, context, False)


def outputs_on(model: nn.Module, shape: Shape, spec: ModelSpec, where: str) -> tuple[Tensor, ...]:
    """For two blank samples. Raises `InputError` if the model cannot take them."""
    output = output_on(model, shape, spec, where)
    outputs = output if isinstance(output, tuple) else (output,)
    if not all(isinstance(each, Tensor) for each in outputs):
        raise InputError(
            f"{spec.source} must return a tensor or a tuple of them, not {type(output).__name__}.",
            where,
        )
    return outputs


def output_on(model: nn.Module, shape: Shape, spec: ModelSpec, where: str) -> Any:
    try:
        return _run(model, shape)
    except Exception as error:
        files = spec.python_files()
        problem = user_code.describe(error, files[-1]) if files else first_line(error)
        raise InputError(
            f"{spec.source} cannot take {format_shape(shape)}: {problem.rstrip('.')}. Change "
            f"data.image_size{', or what replaces its layers' * bool(spec.replace)}.",
            where,
        ) from None


def _run(model: nn.Module, shape: Shape) -> Any:
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            return model.eval()(torch.zeros(2, *shape))
    finally:
        for module, training in modes.items():
            module.training = training


def _keyed(make: Any, key: str) -> nn.Module:
    try:
        return make()
    except InputError as error:
        raise InputError(str(error), key) from None
    except Exception as error:
        raise InputError(
            f"The model cannot be made: {first_line(error).rstrip('.')}. Check its "
            "arguments and data.image_size.",
            key,
        ) from None


def _from_library(
    spec: ModelSpec, shape: Shape, classes: int, where: str, family: Family
) -> tuple[BuiltModel, libraries.Maker]:
    key = f"{where}.source"
    fresh, trained = libraries.makers(
        str(spec.source), shape, classes, spec.weights == "hub", key, family
    )
    fresh = replace(fresh, arguments=fresh.arguments | spec.options.arguments)
    return BuiltModel(_keyed(fresh.make, key), [f"model = {fresh.code()}"]), trained


def _fit_to_data(
    made: BuiltModel, spec: ModelSpec, shape: Shape, classes: int, where: str, family: Family
) -> None:
    if family in ("boxes", "masks"):
        surgery.keep_size(made.model, *shape[1:])
        made.lines.append(f"keep_size(model, {shape[1]}, {shape[2]})")
    if family not in DRAWABLE:
        output_on(made.model, shape, spec, where)
        return
    if family == "maps":
        made.model.register_forward_hook(surgery.main_output)
        made.lines.append("model.register_forward_hook(main_output)")
    layers = dict(made.model.named_modules())
    path = next((path for path, layer in layers.items() if isinstance(layer, nn.Conv2d)), None)
    if path and len(shape) == 3 and (given := layers[path].in_channels) != shape[0]:
        try:
            _run(made.model, shape)
        except Exception:
            surgery.adapt_input(made.model, path, shape[0])
            made.lines.append(f"adapt_input(model, {path!r}, {shape[0]})")
            made.notes.append(f"'{path}' now takes {shape[0]} channels, not {given}.")
    if family == "maps":
        return
    width = outputs_on(made.model, shape, spec, where)[0].shape[-1]
    heads = [
        path
        for path, m in layers.items()
        if path and isinstance(m, nn.Linear) and m.out_features == width
    ]
    if width != classes and heads:
        head = Call(nn.Linear, layers[heads[-1]].in_features, classes)
        made.model.set_submodule(heads[-1], head.make())
        made.lines.append(f"model.set_submodule({heads[-1]!r}, {head.code()})")
        made.notes.append(f"The head '{heads[-1]}' now has {classes} outputs, not {width}.")


def _load(
    made: BuiltModel, weights: Path | str, trained: libraries.Maker | None, key: str, load: bool
) -> None:
    if isinstance(weights, Path):
        made.lines.append(f"load_fitting(model, read_weights(Path({str(weights)!r})))")
    elif trained is not None:
        made.lines.append(f"load_fitting(model, {trained.code()}.state_dict())")
    if not load:
        return
    if isinstance(weights, Path):
        state = _read(weights, key)
    else:
        assert trained is not None
        state = libraries.fetch_weights(trained, key)
    made.weights = report = surgery.load_fitting(made.model, state)
    made.pretrained = WeightsReport(**report)
    loaded = {
        name.rpartition(".")[0]
        for name in report["matched"] + report["adapted"]
        if "num_batches" not in name
    }
    if not loaded:
        raise InputError(
            f"No key of {weights} fits the model. It has {list_names(state, 3) or 'no tensors'}; "
            f"the model has {list_names(made.model.state_dict(), 3)}. Choose weights of "
            "this model.",
            key,
        )
    for path in loaded:
        vars(made.model.get_submodule(path))["holds_pretrained_weights"] = True


def _read(path: Path, key: str) -> dict[str, Tensor]:
    try:
        return surgery.read_weights(path)
    except Exception as error:  # Each format's reader has errors of its own.
        if isinstance(error, OSError) and error.strerror and not path.is_file():
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Name a file of weights.", key
            ) from None
        raise InputError(
            f"{path} is damaged, or holds more than tensors, and loading those could run code. "
            "Save the model's state_dict() alone, as .safetensors or .pth.",
            key,
        ) from None


def _named_by(pattern: str, model: nn.Module) -> Iterator[str]:
    """By dotted path, or by type. BatchNorm stands for BatchNorm1d and BatchNorm2d too."""
    for path, module in model.named_modules(remove_duplicate=False):
        kind = type(module).__name__.lower()
        if path and (
            fnmatchcase(path, pattern)
            or pattern.lower()
            in (kind, kind.removesuffix("1d").removesuffix("2d").removesuffix("3d"))
        ):
            yield path


def _replace(
    made: BuiltModel, pattern: str, node: Node, shape: Shape, classes: int, key: str
) -> None:
    model, found = made.model, list(_named_by(pattern, made.model))
    paths = [path for path in found if not any(path.startswith(f"{other}.") for other in found)]
    if not paths:
        known = {
            name: 0
            for path, m in model.named_modules()
            if path
            for name in (path, type(m).__name__)
        }
        raise InputError(
            f"{key} names '{pattern}', which is no path or type in the model. "
            f"{suggest(pattern, known, most=0)}",
            key,
        )
    given: dict[str, tuple[Shape, ...]] = {}

    def note(path: str, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        given.setdefault(path, tuple(tuple(x.shape[1:]) for x in inputs if isinstance(x, Tensor)))

    with ExitStack() as hooks:
        for path in paths:
            hooks.enter_context(
                model.get_submodule(path).register_forward_pre_hook(partial(note, path))
            )
        _keyed(partial(_run, model, shape), key)
    by_code: dict[str, list[str]] = {}
    for path in (path for path in paths if given.get(path)):
        try:
            call = place_layer(node, LayerContext(given[path], classes)).call
        except (ValueError, RuntimeError, IndexError) as error:
            problem = f"{node.op} cannot take the {format_shape(given[path][0])} at '{path}'"
            raise InputError(
                f"{problem}: {first_line(error).rstrip('.')}. Change {key}.", key
            ) from None
        assert call is not None
        surgery.swap(model, path, call.make())
        if list(by_code)[-1:] != [code := call.code()] and code in by_code:
            made.lines += _swaps(by_code)  # In the same order, since each draws its weights.
            by_code = {}
        by_code.setdefault(code, []).append(path)
    made.lines += _swaps(by_code)
    done = sum(bool(given.get(path)) for path in paths)
    unused = f" {len(paths) - done} that the model never calls were left." * (done < len(paths))
    made.notes.append(f"Replaced {done} of '{pattern}' by {node.op}.{unused}")


def _swaps(by_code: dict[str, list[str]]) -> list[str]:
    return [
        f"for path in {paths!r}:\n    swap(model, path, {code})"
        if paths[1:]
        else f"swap(model, {paths[0]!r}, {code})"
        for code, paths in by_code.items()
    ]
