"""Writes the reference pages from the catalog: python docs/generate.py."""

import json
from collections.abc import Iterable
from pathlib import Path

from workbench_core.lessons.lesson_options import Check, Heading, Knob, Recording, RoundOptions
from workbench_core.lessons.measures import LAYER_MEASURES, MEASURES
from workbench_core.lessons.vocabulary import word_groups
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS
from workbench_core.spec.catalog.cards import Card
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS, LayerEntry
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.optimizers import OPTIMIZERS, OptimizerEntry
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.registry import Entry
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_entry import TOPICS, TrickEntry, conflicts_of
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.model import ModelOptions
from workbench_core.spec.experiment.sections import Header, TrainOptions

NOTICE = "<!-- Written by docs/generate.py from the catalog. Edit the declarations, not this. -->"


def options_table(options: type[Options]) -> str:
    """Returns a table with a row for each option, or nothing if there are no options."""
    if not options.specs():
        return ""
    rows = ["| Key | Default | Takes | Meaning |", "|---|---|---|---|"]
    for spec in options.specs().values():
        key = f"`{spec.name}`"
        if spec.branch:
            key += " †"
        rows.append(f"| {key} | `{json.dumps(spec.default)}` | {spec.expects} | {spec.help} |")
    return "\n".join(rows)


def operations_table(entries: Iterable[Entry]) -> str:
    """Returns a table of layers or augmentations, each with its arguments."""
    rows = ["| `op` | Arguments |", "|---|---|"]
    for entry in entries:
        sentences = []
        if isinstance(entry, LayerEntry):
            sentences.append(entry.does)
        for spec in entry.options.specs().values():
            sentences.append(f"`{spec.name} = {json.dumps(spec.default)}`: {spec.help}")
        rows.append(f"| `{entry.name}` | {'<br>'.join(sentences)} |")
    return "\n".join(rows)


def as_code(names: Iterable[str], separator: str = ", ") -> str:
    return separator.join(f"`{name}`" for name in names)


def task_options_blocks() -> list[str]:
    """Returns a table for each set of task options. Several tasks may share one set."""
    tasks_by_options: dict[type[Options], list[str]] = {}
    for task in TASKS:
        if task.options.specs():
            tasks_by_options.setdefault(task.options, []).append(task.name)
    blocks = []
    for options, names in tasks_by_options.items():
        blocks += [f"For {as_code(names, ' and ')}:", options_table(options)]
    return blocks


def card_points(card: Card) -> list[str]:
    points = [f"- **{heading}:** {text}" for heading, text in card.points().items()]
    if card.lessons:
        points.append(f"- **In [the course](lessons.md):** {as_code(card.lessons)}")
    return points


def optimizer_blocks(optimizer: OptimizerEntry) -> list[str]:
    return [
        f"#### `{optimizer.name}`: {optimizer.title}",
        f"{optimizer.card.does} Its usual learning rate is {optimizer.rate:g}.",
        "\n".join(card_points(optimizer.card)),
        options_table(optimizer.options),
    ]


NODES_EXAMPLE = """\
```toml
[[model.nodes]]
id = "flat"
op = "flatten"

[[model.nodes]]
id = "head"
op = "linear"
inputs = ["flat"]  # By default the node above; "input" is the model's input.
```"""


def experiment_page() -> list[str]:
    blocks = [
        "# The experiment file",
        "An experiment is a TOML file, ending in `.trickbench` or `.toml`. Every key has a "
        "default, and an unknown key is an error. "
        "Relative paths start at the file's folder. `--set train.lr=0.01` changes any key by its "
        "dotted name. `[tricks]` has [its own page](tricks.md). Keys marked † may also "
        "change part-way through a run, by [`[[changes]]`](studies.md#rewinding-and-branching).",
        f"Templates to start from: {as_code(bundled.templates())}.",
        "## Top level",
        options_table(Header),
        "## `[data]`",
        "[Your data](data.md) explains the sources and the loaders.",
        options_table(DataOptions),
        "### `data.augment`",
        "Each item is a name, or a table with `op`.",
        operations_table(AUGMENTATIONS),
        "## `[train]`",
        options_table(TrainOptions),
        "### `train.optimizer_options`",
        "[Optimizers](optimizers.md) explains their rates, and how to use timm's or your own.",
        *(block for optimizer in OPTIMIZERS for block in optimizer_blocks(optimizer)),
        "## `[task_options]`",
        "Only some [tasks](tasks.md) have options.",
        *task_options_blocks(),
        "## `[model]`",
        f"A model is either a `source`, such as {as_code(bundled.models())}, or a "
        "graph of nodes. [Models](models.md) explains both, as well as imported models and their "
        "`replace` table. `[model]` is short for `[models.main]`.",
        options_table(ModelOptions),
        NODES_EXAMPLE,
        "Input sizes are inferred. The one node that nothing reads is the output. A `block` holds "
        "`[[model.nodes.nodes]]` of its own. `nudge` is how far a node was dragged in the window.",
    ]
    for family, title in FAMILIES.items():
        layers = [layer for layer in LAYERS if layer.family == family]
        blocks += [f"### {title}", operations_table(layers)]
    return blocks


def trick_blocks(trick: TrickEntry) -> list[str]:
    card = trick.card
    points = card_points(card)
    for other, reason in conflicts_of(trick.name, TRICKS).items():
        points.append(f"- **Not with `{other}`,** as {reason}")
    if not trick.branch:
        points.append("- It cannot change part-way through a run.")
    return [
        f"### `{trick.name}`: {trick.title}",
        card.does,
        "\n".join(points),
        options_table(trick.options),
    ]


def tricks_page() -> list[str]:
    presets = ["| The window's preset | Switches on |", "|---|---|"]
    for name, tricks in PRESETS.items():
        if tricks:
            presets.append(f"| {name} | {as_code(tricks)} |")
    blocks = [
        "# Tricks",
        "Under `[tricks]`, each trick is `true`, `false` or a table of options. All are off by "
        "default. A run records whether each was *requested*, whether it was *effective*, and the "
        "*evidence*. A trick that cannot take effect adds a warning that says why. `trickbench "
        "tricks` tells which can run here, and you can [add your own](own-tricks.md).",
        '`tf32` may also be `"auto"`, as it is in the templates. A run then requests it only if '
        "its GPU has TF32, and keeps that choice when it resumes.",
        "\n".join(presets),
    ]
    for topic in TOPICS:
        tricks = [trick for trick in TRICKS if trick.heading == topic]
        if not tricks:  # The group of the user's own tricks has no built-in members.
            continue
        blocks.append(f"## {topic}")
        for trick in sorted(tricks, key=lambda trick: trick.name):
            blocks += trick_blocks(trick)
    return blocks


def measures_table() -> str:
    rows = ["| Name | Is |", "|---|---|"]
    for name, measure in MEASURES.items():
        meaning = f"The {measure.title}"
        if name in LAYER_MEASURES:
            meaning += ", in `layer`"
        if measure.timed:
            meaning += "; timed"
        rows.append(f"| `{name}` | {meaning} |")
    return "\n".join(rows)


def view_blocks() -> list[str]:
    blocks = []
    for entry in LESSON_VIEWS:
        view = entry.load()
        sentences = [f"{entry.title}."]
        if view.stands_alone:
            sentences.append("It takes the place of the curves.")
        if view.is_live:
            sentences.append("It is drawn during the race too, unless that is timed.")
        blocks += [f"### `{entry.name}`", " ".join(sentences), options_table(entry.options)]
    return blocks


def words_page() -> list[str]:
    blocks = [
        "# The words of a lesson",
        "A lesson's `[words]` table replaces any of these. "
        "[The manual](writing-lessons.md#in-another-language) has an example. Keep each "
        "`{name}`, which is filled in. An unknown key is refused.",
        "Any other metric's key is formed like those under *Measures*. The pages of a "
        "demonstration have the keys `NAME_page_N_title` and `NAME_page_N_text`, such as "
        "`sgd_step_page_1_text`. Such a text replaces the page's own, with the figures in it.",
    ]
    for heading, words in word_groups().items():
        rows = ["| Key | English |", "|---|---|"]
        for key, text in words.items():
            english = " ".join(text.split()).replace("|", r"\|")
            rows.append(f"| `{key}` | {english} |")
        if words:
            blocks += [f"## {heading}", "\n".join(rows)]
    return blocks


def lesson_page() -> list[str]:
    demonstrations = ["| Name | Shows |", "|---|---|"]
    for demonstration in DEMONSTRATIONS:
        demonstrations.append(f"| `{demonstration.name}` | {demonstration.title} |")
    return [
        "# The lesson file",
        "[The manual](writing-lessons.md#writing-the-file-by-hand) has an example. A lesson is "
        "TOML, ending in `.lesson`. A lesson that needs files is a ZIP archive of `lesson.toml` "
        "and those files, with the same ending. Relative paths start at the TOML file's "
        "folder.",
        "## Top level",
        options_table(Heading),
        "`[experiment]` holds [an experiment](experiment.md) that all rounds start from. "
        "[The words of a lesson](lesson-words.md) lists the keys of `[words]`.",
        "With `format = 2`, a `text`, `question`, `explanation` or `hint` is "
        "[Markdown](lesson-text.md). Titles, summaries and names are always plain. A lesson of "
        "format 1 is saved without `summary`, `language`, `words`, `view`, `checks` and `knob` "
        "unless it uses them, so that earlier releases still open it.",
        "## `[[rounds]]`",
        options_table(RoundOptions),
        "A round's `set` holds dotted keys for both arms. Each arm, `a` and `b`, has a `name`, a "
        "`set` of its own, and optionally `recorded`.",
        "## `checks`",
        "A list of up to 32 further claims, each with `above`, `below` or both. The conclusion "
        "says in words which of them failed, and `lesson --check` then exits with 1. "
        '`{ measure = "val/accuracy", of = "b - a", above = 0.05 }` claims a lead of five points.',
        options_table(Check),
        "## `knob`",
        "It has from 2 to 16 values, each of which must give a valid experiment. None may name a "
        "file that the arm does not already use. A demonstration's knob can only set `train.lr`.",
        options_table(Knob),
        "## Views",
        "A round's `view` names one of these, and its `view_options` holds that view's keys. A "
        "view that does not suit the round's model or data says why, and the race still counts.",
        *view_blocks(),
        "## Measures",
        "A measure is a metric, such as `val/accuracy`, or one of these. A training metric is "
        "averaged over the last tenth of the run. With a timed measure, the arms run one after "
        "the other.",
        measures_table(),
        "## Demonstrations",
        "\n".join(demonstrations),
        "## `recorded`",
        "`trickbench attach-run` writes this table.",
        options_table(Recording),
    ]


def as_markdown(blocks: list[str]) -> str:
    """Joins a page's headings, paragraphs and tables, leaving out the empty ones."""
    return "\n\n".join(block for block in [NOTICE, *blocks] if block) + "\n"


def pages() -> dict[str, str]:
    return {
        "experiment.md": as_markdown(experiment_page()),
        "tricks.md": as_markdown(tricks_page()),
        "lesson-file.md": as_markdown(lesson_page()),
        "lesson-words.md": as_markdown(words_page()),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
