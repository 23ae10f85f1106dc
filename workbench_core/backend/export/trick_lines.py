"""The snippets of all the tricks in a script, sorted by the place where each belongs."""

from collections.abc import Iterable, Iterator, Mapping

from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.catalog.snippets import Snippet, Variable, join


class TrickLines:
    """The templates know this as `tricks`. It answers from what snippets declare, not from text."""

    def __init__(self, codes: Iterable[Mapping[Place, Snippet]]) -> None:
        """`codes` has what each trick's `code()` returned, in the order of the tricks."""
        self._snippets: dict[Place, list[Snippet]] = {}
        for code in codes:
            for place, snippet in code.items():
                self._snippets.setdefault(place, []).append(snippet)

    def has(self, place: Place) -> bool:
        return place in self._snippets

    def all_at(self, place: Place) -> list[Snippet]:
        return self._snippets.get(place, [])

    def at(self, place: Place) -> Snippet:
        """The lines of every trick for that place, one after another."""
        return join(*self.all_at(place))

    def last_at(self, place: Place) -> Snippet:
        """For a place that has room for only one trick: the lines of the last."""
        return self._snippets[place][-1]

    def instead(self, place: Place, usual: str) -> Snippet:
        """A trick's replacement for the `usual` line, or that line if no trick has one."""
        return self.last_at(place) if self.has(place) else Snippet(usual)

    def training_loss(self, task: ScriptParts, summed: bool) -> Snippet:
        """The task's loss, with the function and the arguments that the tricks ask for."""
        function = self.last_at("loss_function") if self.has("loss_function") else None
        return task.training_loss(self.all_at("loss_arguments"), summed, function)

    def read(self, variable: Variable) -> bool:
        """Whether any trick reads the variable."""
        return any(variable in snippet.reads for snippet in self._walk())

    def set(self, variable: Variable) -> bool:
        """Whether any trick sets the variable."""
        return any(variable in snippet.sets for snippet in self._walk())

    def scores_read(self) -> list[str]:
        """The validation scores that the tricks look up."""
        return [name for snippet in self._walk() for name in snippet.scores]

    def draw_random_numbers(self, place: Place) -> bool:
        return any(snippet.draws_random_numbers for snippet in self.at(place).walk())

    def _walk(self) -> Iterator[Snippet]:
        for place in self._snippets:
            yield from self.at(place).walk()
