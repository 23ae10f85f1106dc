"""The table of panels. To add one, write a widget that takes the Workbench, and add a row here.

This module is imported after the first paint, which shows only the start page, so a new panel does
not delay the window.
"""

from app.panels.data.audit_panel import AuditPanel
from app.panels.data.augment_panel import AugmentPanel
from app.panels.data.data_panel import DataPanel
from app.panels.data.loader_panel import LoaderPanel
from app.panels.data.samples_panel import SamplesPanel
from app.panels.diagnosis.panel import DiagnosisPanel
from app.panels.editor.controller import EditorController
from app.panels.help.page import HelpPage
from app.panels.labels.panels import DuplicatesPanel, EmbeddingsPanel, SuspectsPanel
from app.panels.lessons.editor.page import EditorPage
from app.panels.lessons.lesson_page import LessonPage
from app.panels.monitor.attention import AttentionView
from app.panels.monitor.boundary import BoundaryView
from app.panels.monitor.curves import CurvesView
from app.panels.monitor.histograms import HistogramsView
from app.panels.monitor.images import ImagesView
from app.panels.monitor.memory import MemoryView
from app.panels.monitor.reports import ReportsView
from app.panels.monitor.writing import WritingView
from app.panels.runs.evaluation_panel import EvaluationPanel
from app.panels.runs.importance_panel import ImportancePanel
from app.panels.runs.overlay_panel import OverlayPanel
from app.panels.runs.predict_panel import PredictPanel
from app.panels.runs.prompt_panel import PromptPanel
from app.panels.runs.run_list import RunList
from app.panels.runs.run_table import RunTable
from app.panels.settings.train_panel import TrainPanel
from app.panels.settings.trick_panel import TrickPanel
from app.panels.studies.queue_panel import QueuePanel
from app.panels.studies.study_list import StudyList
from app.panels.studies.sweep_panel import SweepPanel
from app.panels.studies.verdict_panel import VerdictPanel
from app.panels.tally.page import TallyPage
from app.shell.panel_spec import (
    FIRST,
    PLAYGROUND,
    PRESENTED_PLAYGROUND,
    PRESENTED_WRITING,
    WRITING,
    PanelSpec,
    below,
    right_of,
    tab_after,
)
from app.state.navigation import LESSON_EDITOR
from app.state.shown_run import ShownRun

# In large type, the curves' axes and legends alone would fill the room below the boundary.
_WITH_BOUNDARY = {PLAYGROUND: below("Boundary"), PRESENTED_PLAYGROUND: tab_after("Boundary")}
_BEHIND_CURVES = dict.fromkeys((PLAYGROUND, PRESENTED_PLAYGROUND), tab_after("Curves"))
_FOR_WRITING = (WRITING, PRESENTED_WRITING)

PANELS = [
    PanelSpec("Data", DataPanel, {"Monitor": tab_after("Training"), "Data": FIRST}),
    PanelSpec("Samples", SamplesPanel, {"Data": right_of("Data")}),
    PanelSpec("Training", TrainPanel, {"Monitor": FIRST}),
    PanelSpec("Diagnosis", DiagnosisPanel, {"Monitor": tab_after("Data")}, shows_run=True),
    PanelSpec(
        "Model",
        EditorController,
        {"Monitor": right_of("Training"), "Design": right_of("Layers")},
        part="model",
        shows_run=ShownRun.has_edited_model,
        menu_before="Run",
    ),
    PanelSpec(
        "Tricks",
        TrickPanel,
        {
            "Monitor": below("Training"),
            "Design": below("Node", tab_if_small=True),
            "Studies": below("Saved studies"),
        },
        menu_before="Run",
    ),
    PanelSpec("Runs", RunList, {"Monitor": below("Model", tab_if_small=True), "Inspect": FIRST}),
    PanelSpec(
        "Boundary",
        BoundaryView,
        {PLAYGROUND: right_of("Model"), PRESENTED_PLAYGROUND: FIRST},
        shows_run=True,
    ),
    PanelSpec(
        "Curves",
        CurvesView,
        {"Monitor": right_of("Model"), "Presentation": FIRST, **_WITH_BOUNDARY},
        shows_run=True,
    ),
    PanelSpec("Audit", AuditPanel, {"Data": below("Samples")}),
    PanelSpec("Augmentation", AugmentPanel, {"Data": tab_after("Samples")}),
    PanelSpec("Loaders", LoaderPanel, {"Data": tab_after("Augmentation")}),
    PanelSpec(
        "Histograms",
        HistogramsView,
        {
            "Monitor": below("Curves"),
            "Presentation": below("Curves"),
            **_BEHIND_CURVES,
            **dict.fromkeys(_FOR_WRITING, tab_after("Curves")),
        },
        shows_run=True,
    ),
    PanelSpec(
        "Batch",
        ImagesView,
        {
            "Monitor": right_of("Histograms"),
            "Presentation": right_of("Histograms"),
            **_BEHIND_CURVES,
            **dict.fromkeys(_FOR_WRITING, None),
        },
        shows_run=True,
    ),
    PanelSpec("Writing", WritingView, dict.fromkeys(_FOR_WRITING, below("Curves")), shows_run=True),
    PanelSpec(
        "Prompt", PromptPanel, dict.fromkeys(_FOR_WRITING, tab_after("Writing")), shows_run=True
    ),
    PanelSpec(
        "Attention", AttentionView, dict.fromkeys(_FOR_WRITING, right_of("Writing")), shows_run=True
    ),
    PanelSpec(
        "Memory",
        MemoryView,
        {
            "Monitor": right_of("Batch", tab_if_small=True),
            PLAYGROUND: tab_after("Curves"),
            WRITING: tab_after("Curves"),
        },
        shows_run=True,
    ),
    PanelSpec("Reports", ReportsView, {"Monitor": tab_after("Curves")}, shows_run=True),
    PanelSpec("Layers", EditorController, {"Design": FIRST}, part="palette"),
    PanelSpec("Node", EditorController, {"Design": right_of("Model")}, part="inspector"),
    PanelSpec("Code", EditorController, {"Design": right_of("Node")}, part="code"),
    PanelSpec("Saved studies", StudyList, {"Studies": FIRST}),
    PanelSpec("Verdicts", VerdictPanel, {"Studies": right_of("Saved studies")}),
    PanelSpec("Sweep", SweepPanel, {"Studies": tab_after("Verdicts")}),
    PanelSpec("Queue", QueuePanel, {"Compare": below("Differences", tab_if_small=True)}),
    PanelSpec("All runs", RunTable, {"Compare": FIRST}),
    PanelSpec("Overlay", OverlayPanel, {"Compare": right_of("All runs")}),
    PanelSpec("Differences", OverlayPanel, {"Compare": below("All runs")}, part="differences"),
    PanelSpec("Evaluation", EvaluationPanel, {"Inspect": right_of("Runs")}, shows_run=True),
    PanelSpec("Predict", PredictPanel, {"Inspect": tab_after("Evaluation")}, shows_run=True),
    PanelSpec("Importance", ImportancePanel, {"Inspect": tab_after("Predict")}, shows_run=True),
    PanelSpec("Embeddings", EmbeddingsPanel, {"Inspect": tab_after("Predict")}, shows_run=True),
    PanelSpec("Suspects", SuspectsPanel, {"Inspect": tab_after("Embeddings")}, shows_run=True),
    PanelSpec("Duplicates", DuplicatesPanel, {"Data": tab_after("Loaders")}),
    PanelSpec("Lesson", LessonPage, menu_before="View"),
    PanelSpec("Tally", TallyPage),
    PanelSpec(LESSON_EDITOR, EditorPage),
    PanelSpec("Help", HelpPage),
]
