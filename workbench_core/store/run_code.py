"""Settles which code a run is used with, and trusts it, before any process loads that code."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from workbench_core.spec.experiment.own_code.choices import CodeChoice, choosing
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.earlier_runs import trust_code_of
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents


@contextmanager
def running_code_of(
    path: str | os.PathLike[str],
    *,
    trust: bool = False,
    code: CodeChoice | None = None,
    data: Sequence[Path] = (),
) -> Iterator[None]:
    """Inside the block, the run uses its `code`, also in the workers and services that get jobs.

    `trust` lets that code run. `data` says where the run's data is, if it has moved. Without a
    choice, whatever loads changed code refuses, and names the files.
    """
    run = Path(path)
    with choosing(run, code):
        if trust:
            facts = read_contents(run).facts
            if watched_script(facts) is None:  # A watched script is never run.
                trust_code_of(Places(facts, run, data).experiment())
        yield
