"""Turns the steps that a loop logs into steps that never go back, as a run's tables need."""

from collections.abc import Collection

from workbench_core.backend.watching.faults import Faults


class StepCounter:
    """Keeps the loop's own numbers for as long as they do not fall."""

    def __init__(self, faults: Faults) -> None:
        self.latest = 0
        self._faults = faults
        self._offset = 0
        self._last_logged: dict[str, int] = {}
        """The loop's own step, by the name of the metric."""
        self._counted_otherwise: set[str] = set()
        """Metrics that come with a counter of their own, such as the epoch."""

    def place(self, step: int, names: Collection[str]) -> int:
        """The run's step for metrics that the loop has logged at `step`."""
        if names and self._counted_otherwise.issuperset(names):
            return self.latest
        if step + self._offset < self.latest:
            if names and not any(self._last_logged.get(name, step) > step for name in names):
                self._warn_of_other_counter(names)
                return self.latest
            self._restart(step)
        self._last_logged.update(dict.fromkeys(names, step))
        self.latest = step + self._offset
        return self.latest

    def _restart(self, step: int) -> None:
        self._faults.warn(
            f"The step went back from {self.latest - self._offset:,} to {step:,}, so the run "
            "counts on from where it was. For exact steps, log a count that never restarts.",
            topic="restart",
        )
        self._offset = self.latest + 1 if step == 0 else self.latest

    def _warn_of_other_counter(self, names: Collection[str]) -> None:
        self._counted_otherwise.update(names)
        self._faults.warn(
            f"'{next(iter(names))}' was logged at an earlier step than other metrics, perhaps at "
            "the epoch. It is recorded at the latest step."
        )
