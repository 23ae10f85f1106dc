"""Counts the samples that could not be read, and stops a run that has too many."""

from itertools import islice
from typing import Any

from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Fact

_ALWAYS_BORNE = 5
_MOST_WARNED, _MOST_LISTED = 10, 1000


class BadSamples:
    def __init__(self, loader: Loader, sink: RecordSink, ranks: Ranks) -> None:
        self._loader, self._sink, self._ranks = loader, sink, ranks
        self._reported = -1

    @property
    def news(self) -> bool:
        return len(self._loader.bad) != self._reported

    def review(self) -> None:
        """Record those of all ranks. Raises `RunFailed` past `data.max_bad`."""
        dataset, bad = self._loader.dataset, self._loader.bad
        bad.update(self._ranks.pool(list(bad.items())))
        self._reported = len(bad)
        listed = [problem._asdict() for problem in dataset.listing.problems[:_MOST_LISTED]]
        for index, reason in islice(bad.items(), _MOST_LISTED - len(listed)):
            listed.append({"path": dataset.store.name(index), "reason": reason})
        count = len(bad) + len(dataset.listing.problems)
        skipped: dict[str, Any] = {"count": count, "samples": listed}
        self._sink.emit(Fact("skipped", skipped))
        for problem in listed[:_MOST_WARNED]:
            self._sink.warn(f"Left out {problem['path']}: {problem['reason']}.")
        if count > _MOST_WARNED:
            self._sink.warn("More samples were left out. 'trickbench check-data' lists them.")
        total = len(dataset.store) + len(dataset.listing.problems)
        if count > max(_ALWAYS_BORNE, dataset.options.max_bad * total):
            raise RunFailed(
                f"{count:,} of {total:,} samples cannot be read, which is over data.max_bad "
                f"({dataset.options.max_bad:.0%}). 'trickbench check-data' names them. Mend or "
                "remove them, or raise the limit, and start a new run."
            )
