"""Records what some code paints with a QPainter, as the marks of a snapshot.

Qt's SVG generator takes the calls down. It writes a small and regular part of SVG, read back here.
"""

import base64
import math
import re
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

import numpy as np
from PySide6.QtCore import QBuffer, QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPolygonF, QTransform
from PySide6.QtSvg import QSvgGenerator

from app.widgets.figures.paper_colours import colour_of
from workbench_core.studies import plot_snapshot
from workbench_core.studies.plot_snapshot import CLEAR, Colour, Mark, Pixels, Shape, Stroke, Words

_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_Element = QPainterPath.ElementType
_CODES = {
    _Element.MoveToElement: plot_snapshot.MOVE,
    _Element.LineToElement: plot_snapshot.LINE,
    _Element.CurveToElement: plot_snapshot.CUBIC,
    _Element.CurveToDataElement: plot_snapshot.CUBIC,
}


def record(paint: Callable[[QPainter], object], dpi: int, is_on_dark: bool = False) -> list[Mark]:
    """`dpi` is that of the screen for which the text is measured."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    generator = QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setResolution(dpi)
    generator.setViewBox(QRectF(0, 0, 2**20, 2**20))
    with QPainter(generator) as painter:
        paint(painter)
    text = bytes(buffer.data().data()).decode(errors="replace")
    root = ElementTree.fromstring(_NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text))
    return list(_marks_in(root, {}, is_on_dark))


def pixels_of(image: QImage, area: QRectF) -> Pixels:
    """The image's first row lies at the `top()` of the area."""
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    rgba = np.array(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)
    return Pixels(rgba, (area.left(), area.right(), area.bottom(), area.top()))


def outline_of(path: QPainterPath) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and the codes of a `Shape`."""
    elements = [path.elementAt(index) for index in range(path.elementCount())]
    vertices = np.array([(each.x, each.y) for each in elements]).reshape(-1, 2)
    return vertices, np.array([_CODES[each.type] for each in elements], np.uint8)


def _marks_in(
    group: ElementTree.Element, inherited: dict[str, str], is_on_dark: bool
) -> Iterator[Mark]:
    for element in group:
        tag = element.tag.rpartition("}")[2]
        style = inherited | element.attrib
        if tag == "g":
            yield from _marks_in(element, style, is_on_dark)
            continue
        matrix = _numbers(style.get("transform", "")) or [1, 0, 0, 1, 0, 0]
        transform = QTransform(*matrix)
        zoom = math.hypot(*matrix[:2])
        fill = _colour(style, "fill", is_on_dark)
        if tag == "text":
            start = transform.map(QPointF(float(style["x"]), float(style["y"])))
            yield Words(
                element.text or "",
                start.x(),
                start.y(),
                float(style["font-size"]) * zoom,
                fill,
                angle=-math.degrees(math.atan2(matrix[1], matrix[0])),
                family=style.get("font-family", ""),
                is_bold=style.get("font-weight", "") in ("bold", "600", "700", "800", "900"),
            )
        elif tag == "image":
            link = next(value for name, value in style.items() if name.endswith("href"))
            image = QImage.fromData(base64.b64decode(link.partition(",")[2]))
            yield pixels_of(image, transform.mapRect(_rect(style)))
        elif (path := _path(tag, style)) is not None and path.elementCount() > 1:
            keeps_width = style.get("vector-effect") == "non-scaling-stroke"
            width = float(style.get("stroke-width", 1)) * (1 if keeps_width else zoom)
            is_solid = style.get("stroke-dasharray", "none") == "none"
            stroke = Stroke(_colour(style, "stroke", is_on_dark), width, "-" if is_solid else "--")
            yield Shape(*outline_of(transform.map(path)), fill, stroke)


def _numbers(text: str) -> list[float]:
    return [float(each) for each in _NUMBER.findall(text)]


def _points(text: str) -> list[QPointF]:
    numbers = _numbers(text)
    return [QPointF(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=False)]


def _rect(style: dict[str, str]) -> QRectF:
    return QRectF(*(float(style.get(name, 0)) for name in ("x", "y", "width", "height")))


def _colour(style: dict[str, str], name: str, is_on_dark: bool) -> Colour:
    colour = QColor(style.get(name, "none"))
    if not colour.isValid():
        return CLEAR
    colour.setAlphaF(float(style.get(f"{name}-opacity", 1)) * float(style.get("opacity", 1)))
    return colour_of(colour, is_on_dark)


def _path(tag: str, style: dict[str, str]) -> QPainterPath | None:
    path = QPainterPath()
    if tag == "rect":
        path.addRect(_rect(style))
    elif tag in ("circle", "ellipse"):
        across, down = (float(style.get(name) or style["r"]) for name in ("rx", "ry"))
        path.addEllipse(QPointF(float(style["cx"]), float(style["cy"])), across, down)
    elif tag in ("polyline", "polygon"):
        path.addPolygon(QPolygonF(_points(style["points"])))
        if tag == "polygon":
            path.closeSubpath()
    elif tag == "path":
        for command, arguments in re.findall(r"([MLC])([^MLC]*)", style["d"]):
            points = _points(arguments)
            if command == "C" and len(points) == 3:
                path.cubicTo(*points)
            elif command == "L" and points:
                path.lineTo(points[0])
            elif points:
                path.moveTo(points[0])
    else:
        return None
    return path
