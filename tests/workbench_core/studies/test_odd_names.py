"""Any run's name can stand in a figure."""

import os
from xml.etree import ElementTree

import numpy as np
import pytest

from workbench_core.studies.figure_options import FigureOptions
from workbench_core.studies.figures.files import figure_bytes, render
from workbench_core.studies.figures.runs import curves_figure
from workbench_core.studies.overlay import Line


@pytest.mark.filterwarnings("error")
def test_bytes_that_are_not_utf_8_and_control_characters_are_drawn_as_a_mark():
    name = os.fsdecode(b"caf\xe9 \x07\x1b")
    figure = curves_figure([Line(name, np.arange(3), np.ones(3), None)], "step", "loss\x00")
    svg = render(figure, "svg", FigureOptions(editable_text=True)).content
    texts = list(ElementTree.fromstring(svg).itertext())
    assert "caf\ufffd \ufffd\ufffd" in texts and "loss\ufffd" in texts
    assert ElementTree.fromstring(figure_bytes(figure, "svg")) is not None
    assert figure_bytes(figure, "pdf") and figure_bytes(figure, "png")
