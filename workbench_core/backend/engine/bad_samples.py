"""Counts the samples that could not be read, and stops a run that has too many."""

from itertools import islice

from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Fact
from workbench_core.spec.protocol.facts import SkippedSample, SkippedSamples

_ALWAYS_ALLOWED = 5
"""This many bad samples never stop a run, however small its dataset is."""
_MOST_WARNINGS = 10
_MOST_LISTED = 1000


class BadSamples:
    """Reports the samples that the listing left out, and those that the loader fails to read."""

    def __init__(self, loader: Loader, sink: RecordSink, ranks: Ranks) -> None:
        self._loader = loader
        self._sink = sink
        self._ranks = ranks
        self._reported_count: int | None = None

    @property
    def needs_review(self) -> bool:
        """True at the start, and whenever this rank has met a new bad sample."""
        return len(self._loader.bad) != self._reported_count

    def review(self) -> None:
        """Record the bad samples of all ranks. Raises `RunFailed` past `data.max_bad`."""
        dataset, bad = self._loader.dataset, self._loader.bad
        bad.update(self._ranks.gather_lists(list(bad.items())))
        self._reported_count = len(bad)

        problems = dataset.listing.problems
        count = len(bad) + len(problems)
        listed = [SkippedSample(path=p.path, reason=p.reason) for p in problems[:_MOST_LISTED]]
        for index, reason in islice(bad.items(), _MOST_LISTED - len(listed)):
            listed.append(SkippedSample(path=dataset.store.name(index), reason=reason))
        self._sink.emit(Fact("skipped", SkippedSamples(count=count, samples=listed)))
        for sample in listed[:_MOST_WARNINGS]:
            self._sink.warn(f"Left out {sample['path']}: {sample['reason']}.")
        if count > _MOST_WARNINGS:
            self._sink.warn("More samples were left out. 'trickbench check-data' lists them.")

        total = len(dataset.store) + len(problems)
        if count > max(_ALWAYS_ALLOWED, dataset.options.max_bad * total):
            raise RunFailed(
                f"{count:,} of {total:,} samples cannot be read, which is over data.max_bad "
                f"({dataset.options.max_bad:.0%}). 'trickbench check-data' names them. Repair or "
                "remove them, or raise the limit, and start a new run."
            )
