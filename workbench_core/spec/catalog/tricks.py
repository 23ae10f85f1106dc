"""The training tricks. They are applied stage by stage, in the order listed here."""

from workbench_core.spec.catalog.built_in_tricks import after_step, model, step
from workbench_core.spec.catalog.registry import Registry

TRICKS = Registry(
    "trick",
    *model.PROCESS_SWITCHES,
    *model.MODEL_CHANGES,
    *model.MODEL_CALLS,
    *step.BATCH_AND_LOSS,
    *step.GRADIENTS_AND_OPTIMIZER,
    *after_step.AFTER_UPDATE,
    *after_step.OBSERVERS,
)
PLUGINS_FOLLOW = "init"
"""Plugins are applied after this trick, so they see the unwrapped model and the unmixed batch."""
