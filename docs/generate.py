"""Writes the reference pages from the catalog: python docs/generate.py."""

import json
from collections.abc import Iterable
from pathlib import Path

from workbench_core.lessons.lesson import Heading, Question, Recording
from workbench_core.lessons.measures import MEASURES, OF_A_LAYER
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS, LayerEntry
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.registry import Entry
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import GROUPS, TRICKS, conflicts_of
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.model import ModelOptions
from workbench_core.spec.experiment.sections import Header, TrainOptions

NOTICE = "<!-- Written by docs/generate.py from the catalog. Edit the declarations, not this. -->"


def table(options: type[Options]) -> list[str]:
    rows = [
        f"| `{spec.name}`{' †' * spec.branch} | `{json.dumps(spec.default)}` | "
        f"{spec.expects} | {spec.help} |"
        for spec in options.specs().values()
    ]
    return ["| Key | Default | Takes | Meaning |", "|---|---|---|---|", *rows, ""] if rows else []


def arguments(entries: Iterable[Entry]) -> list[str]:
    lines = ["| `op` | Arguments |", "|---|---|"]
    for entry in entries:
        specs = entry.options.specs().values()
        cells = [entry.does] if isinstance(entry, LayerEntry) else []
        cells += [f"`{s.name} = {json.dumps(s.default)}`: {s.help}" for s in specs]
        lines.append(f"| `{entry.name}` | {'<br>'.join(cells)} |")
    return [*lines, ""]


def experiment_page() -> list[str]:
    return [
        "# The experiment file",
        "",
        "An experiment is a TOML file, ending in `.trickbench` or `.toml`. Every key has a "
        "default, and an unknown key is an error. "
        "Relative paths start at the file's folder. `--set train.lr=0.01` changes any key by its "
        "dotted name. `[tricks]` has [its own page](tricks.md). Keys marked † may also "
        "change part-way through a run, by [`[[changes]]`](studies.md#rewinding-and-branching).",
        "",
        f"Templates to start from: {', '.join(f'`{name}`' for name in bundled.templates())}.",
        "",
        *("## Top level", "", *table(Header)),
        *("## `[data]`", "", "[Your data](data.md) explains the sources and the loaders.", ""),
        *table(DataOptions),
        *("### `data.augment`", "", "Each item is a name, or a table with `op`.", ""),
        *arguments(AUGMENTATIONS),
        *("## `[train]`", "", *table(TrainOptions)),
        *("## `[task_options]`", "", "Only some [tasks](tasks.md) have any.", ""),
        *(
            line
            for options in dict.fromkeys(t.options for t in TASKS if t.options.specs())
            for names in [" and ".join(f"`{t.name}`" for t in TASKS if t.options is options)]
            for line in (f"For {names}:", "", *table(options))
        ),
        "## `[model]`",
        "",
        f"Either `source`, one of {', '.join(f'`{name}`' for name in bundled.models())}, or a "
        "graph of nodes. [Models](models.md) explains both, and imports with their "
        "`replace` table. "
        "`[model]` is short for `[models.main]`.",
        "",
        *table(ModelOptions),
        "```toml",
        *("[[model.nodes]]", 'id = "flat"', 'op = "flatten"', ""),
        *("[[model.nodes]]", 'id = "head"', 'op = "linear"'),
        'inputs = ["flat"]  # By default the node above; "input" is the model\'s input.',
        "```",
        "",
        "Input sizes are inferred. The one node that nothing reads is the output. A `block` holds "
        "`[[model.nodes.nodes]]` of its own. `nudge` is how far a node was dragged in the window.",
        "",
        *(
            line
            for family, title in FAMILIES.items()
            for line in (f"### {title}", "", *arguments(e for e in LAYERS if e.family == family))
        ),
    ]


def tricks_page() -> list[str]:
    lines = [
        "# Tricks",
        "",
        "Under `[tricks]`, each is `true`, `false` or a table of options. All are off by default. "
        "A run records for each whether it was *requested*, whether it was *effective*, and the "
        "*evidence*. One that cannot take effect adds a warning that says why. `trickbench tricks` "
        "tells which can run here, and you can [add your own](own-tricks.md).",
        "",
        *("| The window's preset | Switches on |", "|---|---|"),
        *(f"| {name} | {', '.join(f'`{t}`' for t in on)} |" for name, on in PRESETS.items() if on),
        "",
    ]
    for group in GROUPS[1:]:
        lines += [f"## {group}", ""]
        for entry in sorted((e for e in TRICKS if e.group == group), key=lambda e: e.name):
            card = entry.card
            lines += [f"### `{entry.name}`: {entry.title}", "", card.does, ""]
            lines += [f"- **Helps:** {card.helps}", f"- **Hurts:** {card.hurts}"]
            lines += [f"- **The trap:** {card.trap}"]
            lines += [
                f"- **Not with `{other}`,** as {why}"
                for other, why in conflicts_of(entry.name, TRICKS).items()
            ]
            lines += ["- It cannot change part-way through a run."] * (not entry.branch)
            lines += ["", *table(entry.options)]
    return lines


def lesson_page() -> list[str]:
    return [
        "# The lesson file",
        "",
        "[Lessons](lessons.md#writing-one) has an example. A lesson is TOML, ending in `.lesson`. "
        "One that needs files is a ZIP archive of `lesson.toml` and those files, with the same "
        "ending. Relative paths start at the TOML file's folder.",
        "",
        *("## Top level", "", *table(Heading)),
        "`[experiment]` holds [an experiment](experiment.md) that all rounds start from.",
        "",
        *("## `[[rounds]]`", "", *table(Question)),
        "A round's `set` holds dotted keys for both arms. Each arm, `a` and `b`, has a `name`, a "
        "`set` of its own, and perhaps `recorded`.",
        "",
        "## Measures",
        "",
        "A measure is a metric, such as `val/accuracy`, or one of these. A training metric is "
        "the mean of its last tenth. With a timed measure, the arms run one after the other.",
        "",
        *("| Name | Is |", "|---|---|"),
        *(
            f"| `{name}` | The {each.title}{', in `layer`' * (name in OF_A_LAYER)}"
            f"{'; timed' * each.timed} |"
            for name, each in MEASURES.items()
        ),
        *("", "## Demonstrations", "", "| Name | Shows |", "|---|---|"),
        *(f"| `{each.name}` | {each.title} |" for each in DEMONSTRATIONS),
        *("", "## `recorded`", "", "Attaching a run writes this.", "", *table(Recording)),
    ]


def pages() -> dict[str, str]:
    made = {
        "experiment.md": experiment_page(),
        "tricks.md": tricks_page(),
        "lesson-file.md": lesson_page(),
    }
    return {name: "\n".join([NOTICE, "", *lines]) for name, lines in made.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
