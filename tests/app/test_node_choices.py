"""Asking for a verdict on one choice of a drawn model, from the Node panel."""

import pytest

from app.panels.editor.inspector import Inspector
from app.panels.editor.model_panel import ModelPanel
from workbench_core.spec.experiment.files import load_template


@pytest.mark.parametrize(
    ("key", "title", "same_as"),
    [
        ("positions", "Kind: learned", {"model.nodes.positions.kind": "learned"}),
        ("blocks.mlp", "Gated: off", {"model.nodes.blocks.mlp.gated": False}),
        ("head", "Tied: off", {"model.nodes.head.tied": False}),
        ("norm", "LayerNorm in place of every RMSNorm", {"model.nodes.*norm.op": "layer_norm"}),
    ],
)
def test_each_choice_of_the_gpt_is_offered(qtbot, headless, key, title, same_as):
    gpt = load_template("nano-gpt")
    headless.document.replace(gpt, None)
    qtbot.addWidget(model := ModelPanel(headless.document))
    qtbot.addWidget(inspector := Inspector(headless.document, model))
    model.show_opened({"blocks"})
    model.graph.select([key])
    assert not inspector.helps.isHidden()
    actions = {action.text(): action for action in inspector.helps.menu().actions()}
    with qtbot.waitSignal(inspector.verdict_requested) as request:
        actions[title].trigger()
    assert gpt.with_values(request.args[0]) == gpt.with_values(same_as) != gpt
    assert headless.document.experiment == gpt
    model.graph.select([])
    assert inspector.helps.isHidden()


@pytest.mark.slow
def test_the_link_starts_a_verdict(driver):
    window = driver.open_window(load_template("nano-gpt"))
    window.panels["Model"].graph.select(["head"])
    window.panels["Node"].helps.menu().actions()[0].trigger()
    studies = window.workbench.studies
    assert studies.question.tried == {"model.nodes.head.tied": False}
    assert window.panels["Verdicts"].isVisible()
