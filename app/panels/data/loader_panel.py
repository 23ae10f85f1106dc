"""The speed of each loader on the user's data, as bars."""

from app.panels.data.request_panel import DataRequestPanel
from app.state.workbench import Workbench
from app.widgets.bar_chart import Bar
from workbench_core.spec.protocol.data import LoaderBenchmarkRequest, LoaderTiming

_HINT = "Times the three loaders on your data and augmentation, without a model."


class LoaderPanel(DataRequestPanel[list[LoaderTiming]]):
    """Two bars for each loader: its first epoch, and a later one with warm caches."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench, workbench.service, LoaderBenchmarkRequest, "Benchmark the loaders", _HINT
        )
        self.column.addWidget(self.chart)
        self.column.addWidget(self.message)
        self.column.addStretch()
        self.button.clicked.connect(workbench.data_commands.benchmark_loaders)
        workbench.data_commands.loader_benchmark_requested.connect(self.send_request)

    def show_reply(self, timings: list[LoaderTiming]) -> None:
        bars = []
        lines = [f"On {timings[0].samples:,} training samples. A longer bar is a faster loader."]
        for timing in timings:
            if timing.first is not None and timing.later is not None:
                bars.append(Bar(timing.loader, (timing.first, 0), f"{timing.first:,.0f} samples/s"))
                bars.append(Bar("", (0, timing.later), f"{timing.later:,.0f} samples/s"))
            if timing.problem:
                lines.append(f"{timing.loader}: {timing.problem}")
            lines += [f"{timing.loader}: {note}" for note in timing.notes]
        self.chart.show_bars(bars, ("first epoch", "later epochs"))
        self.message.say("\n".join(lines), "muted")
