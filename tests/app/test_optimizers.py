"""Choosing an optimizer in the Training panel, and asking for a verdict between two."""

from app.state.verdict_choices import VerdictChoices
from workbench_core.errors import Cancelled


def test_another_optimizer_brings_its_options_its_card_and_an_offer_of_its_rate(
    driver, workbench, panels
):
    document, panel = workbench.document, panels["Training"]
    document.edit({"train.lr": 0.02}, "")
    details = panel.optimizer
    assert details.use_rate.isHidden()
    details.about.setChecked(True)
    driver.type(panel.form.fields["train.optimizer"], "lion")
    assert "Lion moves every weight" in details.card.does.text() and not details.use_rate.isHidden()
    details.use_rate.click()
    assert document.experiment.train.lr == 0.0003 and details.use_rate.isHidden()
    document.history.undo()
    assert document.experiment.train.lr == 0.02 and not details.use_rate.isHidden()

    details.options.setChecked(True)
    driver.type(details.form.fields["train.optimizer_options.beta2"], "0.95")
    assert document.experiment.train.optimizer_options == {"beta2": 0.95}
    driver.type(panel.form.fields["train.optimizer"], "timm:adan")
    driver.type(details.form.fields["train.optimizer_options"], "betas = [0.9, 0.8, 0.7], eps = 1")
    assert document.experiment.train.optimizer_options == {"betas": (0.9, 0.8, 0.7), "eps": 1}


def test_a_click_or_its_name_asks_whether_muon_helps(driver, workbench, panels, monkeypatch):
    asked = []

    def note_the_question(question, listener):
        asked.append(question)
        raise Cancelled

    monkeypatch.setattr("app.state.studies.conduct", note_the_question)
    panel = panels["Training"]
    assert panel.widget().minimumSizeHint().width() < panel.minimumWidth()
    menu = panel.compare.menu()
    menu.aboutToShow.emit()
    offers = {action.text(): action for action in menu.actions()}
    assert "Does AdamW help?" not in offers
    offers["Does Muon help?"].trigger()
    driver.wait(lambda: not workbench.studies.busy)
    workbench.studies.judge_change("Muon")
    driver.wait(lambda: not workbench.studies.busy)
    clicked, typed = asked
    assert clicked == typed and clicked.tried == {"train.optimizer": "muon"}
    assert clicked.settings.tune_rate and clicked.experiment.train.optimizer == "adamw"


def test_a_verdict_between_optimizers_tunes_unless_that_is_switched_off(small):
    tried = {"train.optimizer": "muon"}
    assert VerdictChoices().settings_for_change(small, tried).tune_rate
    for choices in (VerdictChoices(tune_between_optimizers=False), VerdictChoices(measure="quick")):
        assert not choices.settings_for_change(small, tried).tune_rate
