"""Advice on a learning rate that would undo what a pretrained model has learnt."""

from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.remedies import Advice, Remedy

# Both are shares of the optimizer's usual rate. For AdamW they come to 5e-4 and 5e-5.
_HIGHEST_SHARE = 0.5
_ADVISED_SHARE = 0.05


def rate_advice(experiment: Experiment, model_name: str) -> Advice | None:
    """None if the rate is low already, or if the pretrained weights are frozen."""
    model, train = experiment.models[model_name], experiment.train
    if not (model.imported and model.weights and model.provider.needs_low_rate):
        return None
    usual = train.optimizer_entry.rate
    if train.lr <= _HIGHEST_SHARE * usual or has_trait(experiment.tricks, Trait.FREEZES_WEIGHTS):
        return None
    advised = float(f"{_ADVISED_SHARE * usual:.1g}")
    return Advice(
        f"A learning rate of {train.lr:g} may undo what this model has learnt. Such a model "
        f"is usually fine-tuned with a train.lr near {advised:g}.",
        Remedy(f"Lower the rate to {advised:g}", {"train.lr": advised}),
    )
