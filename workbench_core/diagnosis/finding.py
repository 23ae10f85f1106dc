"""What a diagnosis finds: a problem, the evidence for it, and the change that should mend it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from pydantic import JsonValue

Kind = Literal[
    "stale_gradients",
    "exploding_gradients",
    "diverged",
    "dead_units",
    "vanishing_gradients",
    "rate_too_low",
    "batch_norm_gap",
    "one_class",
    "not_learning",
    "overfitting",
    "stopped_early",
    "loader_bound",
    "memory_growing",
]
Severity = Literal["problem", "advice"]
"""A `problem` has spoiled the run. With only `advice`, the run is sound and might do better."""

TITLES: dict[Kind, str] = {
    "stale_gradients": "The gradients are never cleared",
    "exploding_gradients": "The gradients explode",
    "diverged": "Training diverged",
    "dead_units": "Units have died",
    "vanishing_gradients": "The gradients vanish",
    "rate_too_low": "The learning rate is too low",
    "batch_norm_gap": "BatchNorm spoils the evaluation",
    "one_class": "The model predicts one class",
    "not_learning": "The model is not learning",
    "overfitting": "The model overfits",
    "stopped_early": "The run ended too early",
    "loader_bound": "Training waits for the data",
    "memory_growing": "Memory keeps growing",
}


@dataclass(frozen=True)
class CurveEvidence:
    """Some steps of a metric's curve, such as `train/loss`."""

    metric: str
    first_step: int
    last_step: int
    type: Literal["curve"] = "curve"

    @property
    def place(self) -> str:
        """Where the window shows it."""
        return str(self)

    def __str__(self) -> str:
        return f"{self.metric}, {_describe_steps(self.first_step, self.last_step)}"


@dataclass(frozen=True)
class LayerEvidence:
    """A layer's histograms at one step. In a graph, the layer's name is its node's id."""

    layer: str
    step: int
    type: Literal["layer"] = "layer"

    @property
    def place(self) -> str:
        return f"the layer {self.layer}"

    def __str__(self) -> str:
        return f"the histograms of {self.layer} at step {self.step:,}"


@dataclass(frozen=True)
class GaugeEvidence:
    """Some steps of the table `timing`, or of one under `memory/`."""

    table: str
    first_step: int
    last_step: int
    type: Literal["gauge"] = "gauge"

    @property
    def place(self) -> str:
        return "the speed of each loader" if self.table == "timing" else str(self)

    def __str__(self) -> str:
        return f"{self.table}, {_describe_steps(self.first_step, self.last_step)}"


def _describe_steps(first: int, last: int) -> str:
    return f"step {first:,}" if first == last else f"steps {first:,} to {last:,}"


Evidence = CurveEvidence | LayerEvidence | GaugeEvidence


class Fix(NamedTuple):
    """What to do, in a sentence and as dotted experiment keys."""

    words: str
    values: dict[str, JsonValue]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a run."""

    kind: Kind
    severity: Severity
    observation: str
    """What happened, with the figures."""
    suggestion: str
    """What to do about it, in words."""
    fix: dict[str, JsonValue] = field(default_factory=dict)
    """The same as dotted experiment keys. It is empty if no setting can mend it."""
    evidence: tuple[Evidence, ...] = ()
    branch_step: int | None = 0
    """A step before the trouble, to branch from. None if the fix needs a new run, or is empty."""
    explanation: str = ""
    """The likeliest reason for what happened, unless another finding is that reason."""
    caused_by: Kind | None = None
    """For a symptom, the kind of the finding that explains it. It then has that one's fix."""

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def label(self) -> str:
        """`Problem`, `Symptom` or `Advice`."""
        return "Symptom" if self.caused_by else self.severity.capitalize()

    @property
    def message(self) -> str:
        return f"{self.observation} {self.explanation}".strip()

    @property
    def is_problem(self) -> bool:
        return self.severity == "problem"

    @property
    def fix_improves(self) -> Literal["quality", "speed"]:
        """What a verdict on the fix should measure."""
        return "speed" if self.kind == "loader_bound" else "quality"

    def to_json(self) -> dict[str, JsonValue]:
        """The finding as `trickbench diagnose --json` prints it."""
        return {
            "kind": self.kind,
            "severity": self.severity,
            "title": self.title,
            "message": self.message,
            "suggestion": self.suggestion,
            "fix": self.fix,
            "branch_step": self.branch_step,
            "caused_by": self.caused_by,
            "evidence": [asdict(each) for each in self.evidence],
        }

    def __str__(self) -> str:
        if self.caused_by:
            return f"{self.title}. {self.message}"
        return f"{self.title}. {self.message} {self.suggestion}"


def first_problem(findings: Sequence[Finding]) -> Finding | None:
    """The finding to tell the user of, if the run is broken."""
    return next((finding for finding in findings if finding.is_problem), None)


def severity(is_problem: bool) -> Severity:
    return "problem" if is_problem else "advice"


def number(value: float) -> str:
    """Three significant digits, with large numbers written out as far as is readable."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
