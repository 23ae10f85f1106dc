"""A student's own races: the round with its knob turned to another value."""

from dataclasses import replace

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import Words
from workbench_core.spec.experiment.changes import describe_value


def value_names(round: Round, words: Words) -> list[str]:
    """What the student reads for each value of the round's knob."""
    assert round.knob is not None
    if round.knob.names:
        return list(round.knob.names)
    return [_name_of(value, words) for value in round.knob.values]


def knob_label(round: Round) -> str:
    assert round.knob is not None
    return round.knob.label or round.knob.key


def turned(round: Round, index: int, words: Words) -> Round:
    """The round with the knob at that value. It claims nothing, and reports the same measures."""
    knob = round.knob
    assert knob is not None
    values = knob.setting(index)
    name = words.say("knob_arm", label=knob_label(round), value=value_names(round, words)[index])
    arms = list(round.arms)
    for side, arm in enumerate(round.arms):
        if knob.changes(side):
            arms[side] = replace(
                arm,
                name=arm.name if knob.arm == "both" else name,
                experiment=arm.experiment.with_values(values),
                recorded=None,
            )
    unclaimed = {"expect": "unknown", "explanation": "", "also": tuple(round.measures[1:])}
    options = round.options.model_copy(update=unclaimed)
    return replace(round, options=options, arms=(arms[0], arms[1]), checks=())


def original_index(round: Round, words: Words) -> int | None:
    """The value at which the knob changes nothing, if it has one."""
    assert round.knob is not None
    experiments = [arm.experiment for arm in round.arms]
    for index in range(len(round.knob.values)):
        if [arm.experiment for arm in turned(round, index, words).arms] == experiments:
            return index
    return None


def _name_of(value: object, words: Words) -> str:
    if isinstance(value, bool):
        return words.say("on" if value else "off")
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple):
        return ", ".join(_name_of(each, words) for each in value) or words.say("off")
    return describe_value(value)
