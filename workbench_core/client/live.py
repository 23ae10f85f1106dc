"""Hands live modules and Datasets to the workers and services that an API call starts.

Start those processes inside the `with` block: they learn of the objects as they start.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment import live
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.store.checkpoints import newest_readable
from workbench_core.store.run import read_contents

LiveModel: TypeAlias = Callable[..., Any] | Mapping[str, Callable[..., Any]]
"""An `nn.Module`, or a class or function that makes one. Several go by the task's names."""
LiveData: TypeAlias = object
"""A Dataset or a DataLoader, a mapping of them by split, a function that returns such, or paths."""
Collate: TypeAlias = Callable[..., Any]

_OFFER = "workbench_core.backend.live.offering:Offer"
"""It imports torch, as a caller that has live objects has done already."""


@contextmanager
def live_experiment(
    experiment: Experiment,
    settings: Mapping[str, Any] | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
) -> Iterator[Experiment]:
    """Gives the experiment with these objects as its models and data, and with `settings` made."""
    values = dict(settings or {})
    if data is not None and "data.source" in values:
        raise InputError("Both data= and the setting data.source name the data. Leave one out.")
    if paths := _paths_in(data):
        values["data.source"] = paths
        data = None
    _refuse_idle_collate(data, collate)
    if model is None and data is None:
        yield experiment.with_values(values)
        return

    # A change of task brings other models, so it must come before they are named.
    if "task" in values:
        experiment = experiment.with_values({"task": values.pop("task")})
    with closing(resolve_name(_OFFER)()) as offer:
        sources: dict[str, object] = {}
        for name, each in _models_by_name(model, list(experiment.models)).items():
            key = model_key(name)
            if f"{key}.source" in values:
                raise InputError(
                    f"Both model= and the setting {key}.source name the model. Leave one out."
                )
            sources |= {f"{key}.source": offer.add_model(each), f"{key}.pretrained": "auto"}
        if data is not None:
            sources["data.source"], batch_size = offer.add_data(data, collate)
            if batch_size is not None:
                sources["train.batch_size"] = batch_size
        yield experiment.with_values(sources).with_values(values)


@contextmanager
def live_run(
    path: str | os.PathLike[str],
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    needs_data: bool = True,
    resuming: bool = False,
    code: CodeChoice | None = None,
) -> Iterator[list[Path]]:
    """Lets these objects stand in for those that a run was trained with, after checking them.

    It gives the paths in `data`, which name the place of data that has moved. A model that this
    process has trained need not be passed again, except for `resuming`. With `code="current"`,
    their code may differ from the run's.
    """
    places = [Path(each).expanduser() for each in _paths_in(data)]
    if places or (isinstance(data, tuple | list) and not data):
        data = None
    _refuse_idle_collate(data, collate)
    facts = read_contents(Path(path)).facts
    records: dict[str, live.LiveRecord] = facts.get("live", {})
    if model is not None and records.keys() <= {"data"}:
        raise InputError("This run did not train a live model. Leave out model=.")
    if data is not None and "data" not in records:
        raise InputError("This run did not train on live data. data= takes only its moved files.")
    if not records or (resuming and facts["status"] == "finished"):
        yield places
        return

    names = [name for name in records if name != "data"]
    models = _models_by_name(model, names)
    is_checked = code != "current"
    needs_weights = resuming and newest_readable(Path(path)).state is None
    with closing(resolve_name(_OFFER)()) as offer:
        for name in names:
            if name in models:
                offer.stand_in_model(records[name], models[name], needs_weights, is_checked)
            elif not resuming:
                offer.stand_in_remembered(records[name], is_checked)
        if data is not None:
            offer.stand_in_data(records["data"], data, collate, is_checked)
        live.require(records if needs_data else {name: records[name] for name in names})
        yield places


def _paths_in(data: object) -> list[str]:
    """The paths, if that is what `data=` was given."""
    listed = data if isinstance(data, tuple | list) else [data]
    paths = [os.fspath(each) for each in listed if isinstance(each, str | os.PathLike)]
    return paths if len(paths) == len(listed) else []


def _refuse_idle_collate(data: object, collate: Collate | None) -> None:
    if collate is not None and data is None:
        raise InputError("collate= goes with live Datasets. Pass them as data=, or leave it out.")


def _models_by_name(model: LiveModel | None, names: list[str]) -> Mapping[str, object]:
    if model is None:
        return {}
    if not isinstance(model, Mapping):
        if len(names) > 1:
            example = ", ".join(f'"{name}": ...' for name in names)
            raise InputError(f"There are several models. Name yours, as in model={{{example}}}.")
        return {names[0]: model}
    for name in model:
        if name not in names:
            raise InputError(f"model= names the unknown model '{name}'. {suggest(name, names)}")
    return model
