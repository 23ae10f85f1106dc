"""Everything in the catalog loads, is documented, and trains."""

import pytest

from tests.support.datasets import write_cifar
from workbench_core import load_experiment
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.sources import SOURCES
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import TRICKS

ENTRIES = [*TRICKS, *LAYERS, *TASKS, *SOURCES, *OPTIMIZERS]
SLOW_TEMPLATES = ("detection", "instances", "segmentation", "multilabel", "resnet", "gan")


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_every_entry_loads_and_explains_its_options(entry):
    assert entry.load()
    defaults = entry.options().to_table()
    assert entry.options.parse(defaults, "x") == entry.options()
    assert all(spec.help.endswith(".") for spec in entry.options.specs().values())


def template_cases():
    for name in sorted(bundled.templates().keys() - {"cifar-speedrun"}):
        yield pytest.param(name, marks=pytest.mark.slow) if name in SLOW_TEMPLATES else name


@pytest.mark.usefixtures("generated_data_is_shared")
@pytest.mark.parametrize("name", list(template_cases()))
def test_every_template_trains_with_all_its_tricks_in_effect(name, fit):
    template, settings = load_experiment(name), {"train.steps": 3, "train.batch_size": 32}
    if "hard_examples" in template.tricks:  # It acts from the second epoch on.
        settings["data.share"] = 0.006
    run = fit(settings, base=template)
    assert run.status == "finished" and not run.warnings
    assert all(trick["effective"] == trick["requested"] for trick in run.tricks.values())


@pytest.mark.slow
def test_the_gpu_template_has_all_its_tricks_in_effect_on_the_stand_in(fit, stand_in_gpu, tmp_path):
    settings = {"train.steps": 3, "train.batch_size": 4, "train.device": "cuda"}
    settings["data.source"] = str(write_cifar(tmp_path / "cifar"))
    run = fit(settings, base=load_experiment("cifar-speedrun"))
    idle = {name for name in run.experiment.tricks if not run.tricks[name]["effective"]}
    assert run.status == "finished" and idle <= {"cudnn_benchmark"}, run.warnings
    assert not stand_in_gpu.step_cost().waits
    # The paper's network has 1.97 million weights.
    assert sum(each.size for each in run.weights().values()) == pytest.approx(1.97e6, rel=0.005)


@pytest.mark.slow
def test_the_starter_reaches_87_percent(fit):
    assert fit(base=load_experiment()).metrics["val/accuracy"] >= 0.87


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_is_free_of_conflicts(name):
    experiment = load_experiment().with_values({"tricks": PRESETS[name]})
    assert set(experiment.tricks) == set(PRESETS[name])
