"""A look inside the model: a layer's activations, its weights, or the sizes of all layers."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QVBoxLayout

from app.panels.monitor.layer_sizes import LayerSizesPage
from app.panels.monitor.ridge_pages import OutputsPage, WeightsPage
from app.panels.monitor.view import Evidence, View
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note
from app.widgets.ridges import MOST_RIDGES
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.contents import Table
from workbench_core.store.parameters import PARAMETERS, ParameterProbes

_SUBJECTS = {"outputs": "Activations", "weights": "Weights", "sizes": "Sizes by layer"}
_MOST_PROBES_READ = 100
_WHAT_APPEARS = "Each layer's activations, gradients and weights appear here"


class HistogramsView(View):
    """Shows the layer that is chosen here or selected in the model."""

    table_prefixes = ("histograms/", PARAMETERS)
    panel_title = "Histograms"
    hint_for_watched_run = (
        f"{_WHAT_APPEARS},\nonce a backward pass of the watched model has been seen."
    )

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench, f"{_WHAT_APPEARS}.\nSwitch on the Histograms trick and press Train."
        )
        self.setMinimumWidth(340)
        workbench.navigation.layer_selected.connect(self.select)

    def build(self, column: QVBoxLayout) -> None:
        self.subject = Choice("What to show")
        for key, title in _SUBJECTS.items():
            self.subject.addItem(title, key)
        self.subject.setMinimumContentsLength(12)
        self.subject.activated.connect(self._on_subject)
        self.layer = Choice("Layer")
        self.parameter = Choice("Parameter")
        controls = QHBoxLayout()
        controls.addWidget(self.subject)
        for choice in (self.layer, self.parameter):
            choice.setMinimumContentsLength(16)
            choice.activated.connect(self.refresh)
            controls.addWidget(choice, 2)
        controls.addStretch(1)
        column.addLayout(controls)
        self.outputs = OutputsPage()
        self.weights: WeightsPage | None = None
        """This page and the next are made when they are first shown."""
        self.sizes: LayerSizesPage | None = None
        self.missing = Note()
        self.missing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.outputs)
        self._pages.addWidget(self.missing)
        column.addWidget(self._pages, 1)

    def restyle(self) -> None:
        for page in (self.outputs, self.weights, self.sizes):
            if page is not None:
                page.set_theme(self.theme)

    def hint_for_run(self, is_training: bool) -> str:
        experiment = self._runs.shown.experiment if self._runs.shown else None
        if experiment is None or has_trait(experiment.tricks, Trait.RECORDS_HISTOGRAMS):
            return super().hint_for_run(is_training)
        return "This run has the Histograms trick off.\nSwitch it on for the next run."

    def shows_metric(self, metric: str) -> bool:
        return metric.startswith("layers/")

    def point_to(self, evidence: Evidence) -> None:
        self.subject.setCurrentIndex(self.subject.findData("sizes"))

    def select(self, layer: str) -> None:
        """Show that layer or, if it is a block, the last layer inside it and its first weights."""
        if not self.shows_data:
            return
        for choice, pick in ((self.layer, max), (self.parameter, min)):
            names = enumerate(choice.values())
            if inside := [index for index, name in names if f"{name}.".startswith(f"{layer}.")]:
                choice.setCurrentIndex(pick(inside))
        self.refresh()

    def draw(self) -> None:
        subject = self.subject.currentData()
        self._list_layers()
        table = self.contents.tables.get(PARAMETERS)
        most = _MOST_PROBES_READ if subject == "sizes" else MOST_RIDGES
        probes = None if table is None else ParameterProbes(table, most)
        _offer(self.parameter, probes.names if probes else [], None)
        self.layer.setVisible(subject == "outputs")
        self.parameter.setVisible(subject == "weights" and probes is not None)
        if subject == "outputs":
            self._draw_outputs()
        elif probes is None:
            self._say_missing(self._why_no_parameters())
        elif subject == "weights":
            self._draw_weights(probes)
        else:
            self._draw_sizes(probes)

    def _draw_outputs(self) -> None:
        if self.layer.count():
            self.outputs.show_layer(self.contents, self.layer.currentData(), self.theme)
            self._pages.setCurrentWidget(self.outputs)
        else:
            self._say_missing("No layer's output was seen, but the run has its weights.")

    def _draw_weights(self, probes: ParameterProbes) -> None:
        if self.weights is None:
            self.weights = WeightsPage()
            self.weights.set_theme(self.theme)
            self._pages.addWidget(self.weights)
        self.weights.show_parameter(probes.of_parameter(self.parameter.currentData()), self.theme)
        self._pages.setCurrentWidget(self.weights)

    def _draw_sizes(self, probes: ParameterProbes) -> None:
        if self.sizes is None:
            self.sizes = LayerSizesPage()
            self.sizes.set_theme(self.theme)
            self._pages.addWidget(self.sizes)
        self.sizes.show_sizes(probes.layer_sizes(), self.evidence.span if self.evidence else None)
        self._pages.setCurrentWidget(self.sizes)

    def _say_missing(self, reason: str) -> None:
        self.missing.say(reason)
        self._pages.setCurrentWidget(self.missing)

    def _why_no_parameters(self) -> str:
        feed = self._runs.shown
        if feed is not None and PARAMETERS in feed.contents.tables:
            return "The weights were first probed after this step."
        if feed is not None and feed.live:
            return "The weights appear once a step of the optimizer has been probed."
        if watched_script(self.contents.facts):
            return (
                "No step of a torch optimizer on this model's weights was seen, or the run is "
                "from a version of Trickbench that did not record weights."
            )
        return (
            "This run has no record of its weights over time. It is from a version of Trickbench "
            "that did not keep one, or ended before a step was probed. Train it again to see them."
        )

    def _on_subject(self) -> None:
        self.evidence = None
        self.refresh()

    def _list_layers(self) -> None:
        """List the layers in the model's order, each with what is wrong with it.

        Those before the first that a gradient reaches, such as `flatten`, only pass the input on.
        The list does not open on them, and their zeros are no dead units.
        """
        tables = self.contents.under("histograms/activations")
        names = [name for name in self.contents.facts.get("layers", tables) if name in tables]
        gradients = self.contents.under("histograms/gradients")
        first = next((index for index, name in enumerate(names) if name in gradients), 0)
        _offer(self.layer, names, names[first] if names else None)
        for index, name in enumerate(names):
            self.layer.setItemText(index, _describe_layer(name, tables[name], index >= first))


def _offer(choice: Choice, names: list[str], default: str | None) -> None:
    """Keeps the user's choice if it is among the names."""
    if names != choice.values():
        chosen = choice.currentData() if choice.currentData() in names else default
        choice.clear()
        for name in names:
            choice.addItem(name, name)
        choice.setCurrentIndex(max(choice.findData(chosen), 0))


def _describe_layer(name: str, activations: Table, can_die: bool) -> str:
    if activations["nonfinite"][-1]:
        return f"{name} (not finite)"
    dead = activations["dead"][-1]
    return f"{name} ({dead:.0%} dead)" if can_die and dead >= 0.01 else name
