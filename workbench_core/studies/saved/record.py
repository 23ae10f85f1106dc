"""The study that this process is working on. Everything that it learns is saved at once."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from pydantic import TypeAdapter

from workbench_core.studies.saved.files import save_study
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import Study

T = TypeVar("T")


class Remember(Protocol):
    """Returns the value that is saved under `name`. If there is none, it computes and saves it."""

    def __call__(self, name: str, kind: type[T], compute: Callable[[], T]) -> T: ...


def remember_nothing(name: str, kind: type[T], compute: Callable[[], T]) -> T:
    """The `Remember` of work that is not part of a saved study."""
    return compute()


class StudyRecord:
    """What the function for a kind of study is given.

    That function runs from its start each time that the study is continued. Finished runs come
    back at once, and so does whatever it has passed through `decided` and `timed`.
    """

    def __init__(
        self, study: Study, on_update: Callable[[Study], None] = lambda study: None
    ) -> None:
        self.study = study
        self.saves = 0
        """How often this record has saved the study."""
        self._on_update = on_update

    @property
    def question(self) -> Question:
        return self.study.question

    @property
    def look(self) -> int:
        """1 at first, and one more each time that seeds were added."""
        return max(len(self.study.looks), 1)

    def save(self, **fields: object) -> None:
        """Sets any of the study's fields, such as `rows` and `summary`."""
        if unknown := fields.keys() - Study.model_fields.keys():
            raise TypeError(f"A study has no field {min(unknown)}.")
        self.study = save_study(self.study.model_copy(update=fields))
        self.saves += 1
        self._on_update(self.study)

    def decided(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """A value that holds for as long as the study does, such as a tuned rate."""
        return self._remembered("decisions", name, kind, compute)

    def timed(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """A timing. It is kept until the finished study's question is asked again."""
        return self._remembered("timings", name, kind, compute)

    def _remembered(self, field: str, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        adapter = TypeAdapter(kind)
        if name in getattr(self.study, field):
            return adapter.validate_python(getattr(self.study, field)[name])
        value = compute()
        self.save(**{field: getattr(self.study, field) | {name: adapter.dump_python(value)}})
        return value
