"""The words that the player, the views and the handout add to a lesson's own text."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench_core.lessons.measures import measure

PLAYER_WORDS = {
    # The buttons.
    "back": "Back",
    "race": "Race",
    "run": "Run",
    "race_again": "Race again",
    "result": "Result",
    "next_step": "Next step",
    "next_round": "Next round",
    "finish": "Finish",
    "code": "Code",
    "curves": "Curves",
    "figure": "Figure",
    "network": "Network",
    "knob": "Try it yourself",
    "space": "Space",
    # The question.
    "round": "Round {number} of {count}",
    "about_the_same": "About the same",
    "the_same": "The same",
    "different": "Different",
    "predict": "Predict the answer, then race.",
    "already_raced": "The guess is final.",
    "the_network": "The network",
    "the_data": "The data",
    "what_differs": "What differs",
    "input": "Input",
    "target": "Target",
    "weight_count": "{count} weights",
    "more_layers": "{count} more layers",
    "sample_counts": "{train} training and {val} validation samples",
    "loading": "Loading…",
    "no_network": "The network cannot be shown. {reason}",
    "no_data": "The data cannot be shown. {reason}",
    "code_differs": "The code that differs:  − {first}    + {second}",
    "code_same": "Both arms run the very same code.",
    "code_missing": "There is no plain PyTorch to show. {reason}",
    "code_to_come": "The code that will run, a step at a time:",
    # The race.
    "starting": "Starting…",
    "progress": "{arm}: step {step} of {steps}",
    "waiting": "{arm}: waiting",
    "compiling": "{arm}: compiling",
    "finished": "{arm}: finished",
    "failed": "{arm}: failed",
    "stopped": "{arm}: stopped",
    "measuring": "Measuring…",
    "race_failed": "The race could not run.",
    "page": "Step {number} of {count}",
    "step": "Step",
    "epoch": "Epoch",
    "seconds": "Seconds",
    "training_loss": "Training loss",
    "layer": "Layer",
    "activations_of": "Activations of {layer}",
    "gradients_of": "Gradients of {layer}",
    "recorded_line": "{arm}, recorded elsewhere",
    "drawing": "Drawing…",
    "figure_failed": "The figure could not be drawn. {reason}",
    # The conclusion.
    "headline": "Measured here: {answer}.",
    "no_answer": "No answer: a figure is missing.",
    "guess_right": "As you predicted.",
    "guess_wrong": "You said: {guess}.",
    "not_measured": "not measured",
    "measure_in_layer": "{measure} in {layer}",
    "one_figure": "{measure}: {value}.",
    "two_figures": "{measure}: {a} ({arm_a}) against {b} ({arm_b}).",
    "other_answer": "The lesson expects another answer ({answer}), and explains that one:",
    "check_failed": "{subject}: the lesson expects {claim}, but here it is {value}.",
    "check_of_arm": "{measure} of {arm}",
    "check_of_difference": "{measure} of {first} minus that of {second}",
    "check_of_ratio": "{measure} of {first} divided by that of {second}",
    "check_above": "more than {low}",
    "check_below": "less than {high}",
    "check_between": "between {low} and {high}",
    "about_arm": "{arm}: {note}",
    "diverged": "Its loss stopped being a finite number, so its training ended early.",
    "no_effect": "The trick '{trick}' had no effect. {evidence}",
    "no_metric": "It has no metric '{metric}'. {suggestion}",
    "no_layer": "It has no layer '{layer}'. {suggestion}",
    "ended_early": "It was stopped at step {step}.",
    "figure_incomplete": "Its part of the figure is missing. {reason}",
    "ran_on_cpu": "This ran on the CPU. {text}",
    "recorded": "Recorded elsewhere ({where}, {when}): {figures}.",
    "recorded_differs": "It differs in {keys}.",
    # The knob.
    "knob_help": "Choose a value with ↑ and ↓.",
    "knob_changes": "Your choice starts from “{arm}”, and changes only this setting.",
    "knob_changes_both": "This setting changes for both.",
    "knob_arm": "{label}: {value}",
    "knob_yours": "Your choice",
    "knob_original": "As in the lesson",
    "on": "On",
    "off": "Off",
    "try_failed": "failed",
}
"""Each word's key in a lesson's `[words]` table, and its English. Views declare further ones."""

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_RIGHT_TO_LEFT_CLASSES = ("R", "AL")


@dataclass(frozen=True)
class Words:
    """Looks a word up in the lesson's own table first, and then in the English ones."""

    own: Mapping[str, str] = field(default_factory=dict)
    further: Mapping[str, str] = field(default_factory=dict)
    """The English of the words that a view declares."""

    def say(self, key: str, /, **values: object) -> str:
        """The text, with each `{name}` filled in. Other braces in a teacher's text stay.

        Where any of it reads from right to left, each value is isolated, so that none changes
        places with its neighbour.
        """
        text = self.own.get(key) or self.further.get(key) or PLAYER_WORDS[key]
        texts = {name: str(value) for name, value in values.items()}
        if any(has_right_to_left_letters(each) for each in (text, *texts.values())):
            texts = {name: isolated(each) for name, each in texts.items()}
            if not any(each.isalpha() for each in _PLACEHOLDER.sub("", text)):
                text = f"\N{RIGHT-TO-LEFT MARK}{text}"  # No letter of its own sets its direction.
        return _PLACEHOLDER.sub(lambda found: texts.get(found[1], found[0]), text)

    def measure_title(self, name: str) -> str:
        """The title of a measure such as `val/accuracy`, in the lesson's language."""
        return self.own.get(measure_key(name)) or measure(name).capitalised_title

    def with_english(self, further: Mapping[str, str]) -> "Words":
        return Words(self.own, {**self.further, **further})


ENGLISH = Words()


def measure_key(name: str) -> str:
    """The key of a measure's title, such as `measure_val_accuracy`."""
    return f"measure_{name.replace('/', '_')}"


def placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def has_right_to_left_letters(text: str) -> bool:
    return any(unicodedata.bidirectional(each) in _RIGHT_TO_LEFT_CLASSES for each in text)


def isolated(text: str) -> str:
    """The text as one block, which reads in its own direction and cannot affect its neighbours."""
    return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
