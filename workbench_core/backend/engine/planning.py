"""Writes down a run's plan, from the parts that were assembled for it."""

from dataclasses import asdict

import torch
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from workbench_core.backend.data.expected_inputs import FRAMING_OPTIONS
from workbench_core.backend.data.loaders.choice import choose
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.models.request import BuiltModel
from workbench_core.spec.experiment.data_options import NEWEST_RULES
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.protocol.plan import InputScaling, LoaderChoice, ModelNotes, Plan


def make_plan(setup: Setup) -> Plan:
    dataset, task, schema = setup.dataset, setup.task, setup.task.schema
    loader, reason = choose(dataset)
    return Plan(
        choices=_choices(setup, loader),
        input_shape=schema.shape,
        validation_size=setup.train_state.validation.size,
        classes=schema.classes,
        scaling=InputScaling(**schema.scaling) if schema.scaling else None,
        details=to_jsonable_python(schema.details),
        samples={name: len(samples) for name, samples in dataset.splits.items()},
        loader=LoaderChoice(
            name=loader,
            reason=reason,
            notes=setup.loader.notes,
            on_device=setup.loader.is_on_device,
            placement=setup.loader.placement,
        ),
        columns=dataset.inputs.columns,
        models={name: _model_notes(built) for name, built in setup.built_models.items()},
        steps_per_epoch=len(setup.batch_plan.step_ends(len(dataset.train))),
        total_steps=setup.total_steps,
        legend=task.legend,
        main_metric=task.entry.main_metric,
    )


def _choices(setup: Setup, loader: str) -> dict[str, JsonValue]:
    """What each `auto` and each model template came to. A resumed run reuses these."""
    rules = setup.experiment.data.rules
    choices: dict[str, object] = {
        "data.rules": NEWEST_RULES if rules == "auto" else rules,
        "data.loader": loader,
        **setup.loader.choices,
        "train.device": str(setup.train_state.device),
        "train.threads": torch.get_num_threads(),
        "train.weight_decay": setup.experiment.train.decay,
        **setup.auto_tricks,
        **setup.tricks.choices(),
    }
    # These may have come from pretrained weights, whose file need not be there when it resumes.
    asked, settled = setup.experiment.data.to_table(), setup.dataset.options.to_table()
    for name in (*FRAMING_OPTIONS, "augment"):
        if settled[name] != asked[name]:
            choices[f"data.{name}"] = settled[name]
    if setup.experiment.data.corrections != "":  # The file may be edited, and the run goes on.
        choices["data.corrections"] = [list(row) for row in setup.dataset.corrections.rows]
    for name, model in setup.experiment.models.items():
        if not model.imported:
            choices[f"{model_key(name)}.nodes"] = [node.to_table() for node in model.nodes]
        for option, value in setup.built_models[name].choices.items():
            choices[f"{model_key(name)}.{option}"] = value
    return to_jsonable_python(choices)


def _model_notes(built: BuiltModel) -> ModelNotes:
    pretrained = asdict(built.pretrained) if built.pretrained else None
    remedies = [built.advice.remedy] if built.advice and built.advice.remedy else []
    return ModelNotes(
        notes=built.notes,
        pretrained=pretrained,
        remedies={remedy.title: remedy.values for remedy in remedies},
        one_logit=built.one_logit,
    )
