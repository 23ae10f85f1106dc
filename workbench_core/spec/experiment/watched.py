"""What is known of a run that `tb.watch` recorded from the user's own loop.

Such a run has curves, probes and weights, but no experiment that the engine could train.
"""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import TypedDict, cast

from workbench_core.errors import InputError

SCRIPT_KEY = "script"
"""A watched run has this key among its settings, and no experiment has."""


class WatchedScript(TypedDict):
    """The script that a run was watched in. This is the run's `watched` fact."""

    script: str
    """Its path. It is empty for a notebook or an interactive session."""
    arguments: list[str]
    model: str
    """The name of the model's class."""


def watched_script(facts: Mapping[str, object]) -> WatchedScript | None:
    """The script that trained the run, or None if Trickbench's engine trained it."""
    return cast(WatchedScript | None, facts.get("watched"))


def script_name(script: str) -> str:
    """The file's name, from a path of any system."""
    return PureWindowsPath(script).name or "a Python session"


def refuse_watched(facts: Mapping[str, object]) -> None:
    """Raises `InputError` for a watched run. Call it before anything that needs an experiment."""
    if watched := watched_script(facts):
        raise InputError(
            f"This run was watched in {script_name(watched['script'])}, which holds its data, its "
            "model and its loop. Trickbench has only its records and weights, so it cannot "
            "resume, branch, evaluate, predict with or rebuild it. Do that in your own code; "
            "exporting to safetensors gives you the weights."
        )


def why_steering_is_unavailable(facts: Mapping[str, object]) -> str | None:
    """Why the run cannot be paused, stepped, stopped or given a new rate. None if it can."""
    watched = watched_script(facts)
    if watched is None:
        return None
    return (
        f"This run is trained by {script_name(watched['script'])}, and Trickbench only watches "
        "it. It cannot be paused, stopped or changed from here. Press Ctrl-C where it runs."
    )
