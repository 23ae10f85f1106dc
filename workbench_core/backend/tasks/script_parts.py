"""What a task contributes to an exported script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbench_core.spec.catalog.snippets import IMPORT_F, Helper, Snippet


@dataclass(frozen=True)
class Turn:
    """One model's update, in a loop where several models take turns."""

    model: str
    """The name of the model whose optimizer steps."""
    prepare: Snippet
    """The lines that run before the loss is computed."""
    loss: Snippet
    every: int = 1
    """The turn is taken in the first step, and then once in this many steps."""


@dataclass(frozen=True, kw_only=True)
class ScriptParts:
    """A task's expressions, in terms of the script's `inputs`, `targets`, `samples` and `data`.

    The plain strings are patterns for `str.format`, and the methods fill them in.
    """

    about: str
    """What the script trains, such as "a classifier"."""
    outputs: str = "logits"
    """The name of the variable that holds the model's outputs. ONNX names its output so too."""
    forward: str = "{model}(inputs)"
    loss: str = ""
    """A batch's mean loss, from `{outputs}` and `{targets}`. Tricks may add `{arguments}`."""
    summed_loss: str = ""
    """The same loss as a sum. By default it is the mean times the number of samples."""
    loss_function: str = "F.cross_entropy"
    """The function that those two call. A trick may name another with the same arguments."""
    loss_imports: tuple[str, ...] = (IMPORT_F,)
    loss_helpers: tuple[Helper, ...] = ()
    """Our own functions that the loss calls, which are copied into the script."""
    weight: str = "len(samples)"
    """What a step's summed loss is divided by. `{batch}` loads all of the step's samples."""
    labels: str = "labels = data.labels[samples]"
    """The lines that list the class of each term of a step's loss. They may use `{batch}`."""
    scores: Mapping[str, Snippet] = field(default_factory=dict)
    """Expressions on a validation batch. Each is summed and divided by the number of samples."""
    score_weight: str = ""
    """If `scores` are means over something else, such as tokens, how many of those a batch has."""
    scores_use_outputs: bool = True
    """Whether validation must run the forward pass before it computes the `scores`."""
    turns: tuple[Turn, ...] = ()
    """A task that trains several models gives these in place of `loss`, and is not validated."""

    def forward_pass(self, model: str) -> str:
        """The expression that calls the model in the variable `model`."""
        return self.forward.format(model=model)

    def mean_loss(self, outputs: str, targets: str = "targets") -> Snippet:
        """The mean loss between two expressions, unchanged by any trick."""
        text = self.loss.format(outputs=outputs, targets=targets, arguments="")
        return Snippet(text, self.loss_imports, self.loss_helpers)

    def model_loss(self, model: str, head: str = "") -> Snippet:
        """A model's mean loss on `inputs` and `targets`. `head` picks one of several outputs."""
        return self.mean_loss(self.forward_pass(model) + head)

    def training_loss(
        self, arguments: Sequence[Snippet], summed: bool, function: Snippet | None = None
    ) -> Snippet:
        """The loss of a training step, with the keyword `arguments` that tricks add.

        A trick's `function` takes the place of `loss_function`.
        """
        pattern = self.loss
        if summed:
            pattern = self.summed_loss or f"{self.loss} * len(inputs)"
        added = "".join(f", {argument.lines}" for argument in arguments)
        text = pattern.format(outputs=self.outputs, targets="targets", arguments=added)
        if function is None:
            return Snippet(text, self.loss_imports, self.loss_helpers, includes=tuple(arguments))
        text = text.replace(self.loss_function, function.lines, 1)
        return Snippet(text, includes=(function, *arguments))
