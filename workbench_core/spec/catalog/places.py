"""The named places of a plain training script, where tricks put their lines."""

from typing import Literal

Place = Literal[
    "helpers",
    "constants",
    "start",
    "model",
    "wrap",
    "replicate",
    "groups",
    "optimizer",
    "setup",
    "seeds",
    "samples",
    "before_step",
    "zero_grad",
    "micro_batches",
    "layout",
    "batch",
    "exchange",
    "autocast",
    "loss_arguments",
    "loss",
    "weight",
    "backward",
    "unscale",
    "gradients",
    "step",
    "updated_if",
    "after_update",
    "after_step",
    "no_grad",
    "metrics",
    "after_validation",
    "stop",
    "result",
    "end",
]
"""The templates in `backend/export/templates` show where each of these lies."""

CAPTIONS: dict[Place, str] = {
    "constants": "At the top of the file",
    "start": "At the start",
    "model": "Once the model is built",
    "wrap": "Wrap the model for training",
    "replicate": "Wrap it last of all",
    "groups": "For each parameter and its group",
    "optimizer": "Among the optimizer's arguments",
    "setup": "Before the loop",
    "seeds": "In place of the usual seeding",
    "samples": "Choose a step's samples",
    "before_step": "Before each step",
    "zero_grad": "In place of the usual zero_grad",
    "micro_batches": "Around forward and backward",
    "layout": "As each batch is loaded",
    "batch": "For each batch",
    "exchange": "Around forward and backward",
    "autocast": "Around the forward pass",
    "loss_arguments": "Among the loss's arguments",
    "loss": "In place of the usual loss",
    "weight": "What the summed loss is divided by",
    "backward": "In place of the usual backward",
    "unscale": "Before anything reads the gradients",
    "gradients": "Between backward and the update",
    "step": "In place of optimizer.step()",
    "updated_if": "The update happened if",
    "after_update": "After each update that happened",
    "after_step": "After each step",
    "no_grad": "Around validation",
    "metrics": "For each validation batch",
    "after_validation": "After validation",
    "stop": "At the end of an epoch",
    "result": "Before the weights are saved",
    "end": "At the end",
    "helpers": "Defined above the loop",
}
"""What a trick's card says above its lines for each place, in the order that it shows them."""


def show_lines(code: dict[Place, str]) -> str:
    """A trick's lines, each under a comment that says where it goes."""
    return "\n\n".join(f"# {CAPTIONS[place]}\n{code[place]}" for place in CAPTIONS if place in code)
