import pytest

from workbench_core import load_experiment
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.sources import SOURCES
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import TRICKS


@pytest.mark.parametrize("entry", [*TRICKS, *LAYERS, *TASKS, *SOURCES], ids=lambda e: e.name)
def test_every_entry_loads_and_explains_its_options(entry):
    assert entry.load()
    defaults = entry.options().to_table()
    assert entry.options.parse(defaults, "x") == entry.options()
    assert all(spec.help.endswith(".") for spec in entry.options.specs().values())


@pytest.mark.parametrize("entry", list(TRICKS), ids=lambda e: e.name)
def test_every_trick_has_a_whole_card(entry):
    assert all(text.endswith(".") for text in vars(entry.card).values())


DEAR = ("detection", "instances", "segmentation")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in DEAR)) for n in bundled.templates()]
)
def test_every_template_trains_with_all_its_tricks_in_effect(name, fit):
    run = fit({"train.steps": 3, "train.batch_size": 32}, base=load_experiment(name))
    assert run.status == "finished" and not run.warnings
    assert all(trick["effective"] == trick["requested"] for trick in run.tricks.values())


def test_the_starter_reaches_87_percent(fit):
    assert fit(base=load_experiment()).metrics["val/accuracy"] >= 0.87


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_is_free_of_conflicts(name):
    assert set(load_experiment().with_values({"tricks": PRESETS[name]}).tricks) == set(
        PRESETS[name]
    )
