"""The base classes of requests and replies, and their conversion to and from JSON values.

Everything is dumped in pydantic's Python mode and written by the standard `json` module. Pydantic's
own JSON mode would turn NaN into null, and refuses file names that are not valid UTF-8.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, JsonValue, TypeAdapter
from pydantic_core import core_schema

from workbench_core.spec.experiment.experiment import Experiment

ReplyT = TypeVar("ReplyT")

Progress = Callable[[str, int, int], None]
"""Is called with the activity, how much of it is done, and the total (0 if unknown)."""


def ignore_progress(activity: str, done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


class Model(BaseModel):
    """An immutable value that crosses a process boundary. `model_dump()` gives its JSON form."""

    # Deferring keeps the window's start quick: a validator is built when it is first needed.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


@dataclass(frozen=True)
class Request(Generic[ReplyT]):
    """Something that the service can work out. `ReplyT` is the type of its reply."""

    interactive: ClassVar[bool] = False
    """Whether the window sends it after every edit. The service then uses only one thread."""

    @classmethod
    def reply_type(cls) -> Any:
        """The type that the subclass gave for `ReplyT`."""
        (base,) = vars(cls)["__orig_bases__"]
        return get_args(base)[0]

    @classmethod
    def load(cls, fields: object) -> Self:
        """The request that `dump` turned into `fields`."""
        return _adapter(cls).validate_python(fields)

    def dump(self) -> object:
        """The fields, as values that `json.dumps` can write if it turns paths into text."""
        return _adapter(type(self)).dump_python(self)

    def load_reply(self, value: object) -> ReplyT:
        return _adapter(self.reply_type()).validate_python(value)

    def dump_reply(self, reply: ReplyT) -> object:
        return _adapter(self.reply_type()).dump_python(reply)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _load_experiment(value: Any) -> Experiment:
    if isinstance(value, Experiment):
        return value
    return Experiment.from_table(value["table"], copies=value["copies"])


def _dump_experiment(experiment: Experiment) -> JsonValue:
    return {"table": experiment.to_table(), "copies": dict(experiment.copies)}


_EXPERIMENT_SCHEMA = core_schema.no_info_plain_validator_function(
    _load_experiment,
    serialization=core_schema.plain_serializer_function_ser_schema(_dump_experiment),
)
ExperimentField = Annotated[Experiment, GetPydanticSchema(lambda *_: _EXPERIMENT_SCHEMA)]
"""An `Experiment` as the field of a request."""
