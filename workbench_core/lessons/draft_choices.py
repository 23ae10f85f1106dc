"""What the editor offers for a draft: measures, answers, and the words that can be replaced."""

from collections.abc import Iterable

from workbench_core.lessons.draft import Draft, DraftRound
from workbench_core.lessons.measures import MEASURES, measure
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.vocabulary import all_words
from workbench_core.lessons.words import ENGLISH, Words
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment


def measures_for(experiment: Experiment, metrics: Iterable[str] = ()) -> dict[str, str]:
    """The title of each measure, by its name. `metrics` are those that runs are known to have."""
    main = TASKS.get(experiment.task).main_metric
    names = [main, "val/loss", "train/loss", *metrics, *MEASURES]
    return {name: measure(name).capitalised_title for name in names}


def arm_names_of(round: DraftRound) -> tuple[str, str]:
    return round.a.name.strip() or "A", round.b.name.strip() or "B"


def choices_of(round: DraftRound, words: Words = ENGLISH) -> dict[str, str]:
    """The answers that a student can give, each with its label."""
    if round.measure == "weights":
        return {"same": words.say("the_same"), "different": words.say("different")}
    first, second = arm_names_of(round)
    return {"a": first, "b": second, "same": words.say("about_the_same")}


def answers_of(round: DraftRound) -> dict[str, str]:
    """The answers that a lesson can expect."""
    return {"unknown": "Left open", **choices_of(round)}


def words_of(draft: Draft, valid_rounds: Iterable[Round]) -> dict[str, str]:
    """The English of each word that this lesson may show, by its key in the lesson's words."""
    words = all_words(list(valid_rounds))
    for key, word in draft.words.items():
        if word:
            words.setdefault(key, key)
    return words
