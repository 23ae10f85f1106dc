"""The command `trickbench race-loaders`."""

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.protocol.data import LoaderBenchmarkRequest


def race_loaders(
    name: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Time the three loaders on an experiment's data, in samples a second."""
    timings = handle_here(LoaderBenchmarkRequest(experiment_from(name, settings, trust)))
    if as_json:
        print_json([timing.model_dump() for timing in timings])
        return
    rows = []
    for timing in timings:
        remark = timing.problem or " ".join(timing.notes)
        rows.append((timing.loader, _rate(timing.first), _rate(timing.later), remark))
    print_table(rows, ("Loader", "First epoch", "Later epochs", ""))


def _rate(samples_per_second: float | None) -> str:
    return f"{samples_per_second:,.0f}/s" if samples_per_second else "-"
