"""What a view is, and what it is given to draw."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Request
from workbench_core.spec.protocol.demonstrations import Frame
from workbench_core.store.contents import RunContents

if TYPE_CHECKING:  # matplotlib takes long to import, and only drawing needs it.
    from matplotlib.figure import FigureBase

    from workbench_core.studies.figures.style import Style


@dataclass(frozen=True)
class ArmScene:
    """What is known of one arm."""

    name: str
    """The teacher's text. Pass it through `style.escaped` or `style.shortened` to draw it."""
    colour: str
    experiment: Experiment
    run: RunContents
    """The records so far. An arm that failed, or has yet to start, may have none."""
    reply: Any = None
    """The reply to the view's request. It is None until the race has ended, or if that failed."""


@dataclass(frozen=True)
class Scene:
    """Everything that a view may draw from."""

    round: Round
    arms: tuple[ArmScene, ArmScene]
    style: "Style"
    words: Words
    figures: Mapping[str, tuple[float | None, ...]] = field(default_factory=dict)
    """The round's measures. It is empty until the race has ended."""
    frame: Frame | None = None
    """The page of a demonstration that is on show. At the conclusion, it is the last one."""


class View(ABC):
    """Draws both arms of a round in one figure, for the player and for the handout alike."""

    words: ClassVar[Mapping[str, str]] = {}
    """Every text that the view draws, by the key under which a lesson may replace it."""
    is_live: ClassVar[bool] = False
    """Whether it can be drawn from the records of a race that is still running."""
    stands_alone: ClassVar[bool] = False
    """Whether it shows the answer as well as its cause, so that it needs no curves beside it."""

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    def request(self, round: Round, experiment: Experiment, run: Path) -> Request[Any] | None:
        """What to ask the service about an arm after the race, where its records fall short."""
        return None

    @abstractmethod
    def draw(self, figure: "FigureBase", scene: Scene) -> None:
        """Draws on an empty figure, whose layout is constrained."""


def view_of(round: Round) -> View | None:
    """The view that the round names, if it names one."""
    if not round.options.view:
        return None
    entry = LESSON_VIEWS.get(round.options.view)
    view: View = entry.load()(entry.options.parse(round.options.view_options, "view_options"))
    return view
