"""Lays out the blocks of a lesson's text as a Qt document, with no HTML in between."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QFontInfo,
    QFontMetrics,
    QImage,
    QPainter,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
    QTextList,
    QTextListFormat,
)
from PySide6.QtSvg import QSvgRenderer

from workbench_core.lessons.text.blocks import (
    Block,
    CodeBlock,
    Illustration,
    ItemList,
    Paragraph,
    Quotation,
    Run,
)
from workbench_core.lessons.text.formulas import Formula
from workbench_core.lessons.text.pictures import LessonPicture

_USUAL_TYPE_PIXELS = 16
"""A drawing has its own size beside type of this size, and grows with the type."""
_LINE_BREAK = "\u2028"
_LEFT_TO_RIGHT_OVERRIDE = "\u202d"
_LEFT_TO_RIGHT_ISLAND = "\u2066{}\u2069"


def picture_image(picture: LessonPicture, size: QSize, text_colour: QColor) -> QImage:
    """The picture at `size`. It lies on white, as its author saw it, unless it follows the text."""
    image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent if picture.takes_text_colour else Qt.GlobalColor.white)
    with QPainter(image) as painter:
        if picture.kind == "svg":
            QSvgRenderer(picture.coloured(text_colour.name())).render(painter, QRectF(image.rect()))
        else:
            smooth = Qt.TransformationMode.SmoothTransformation
            whole = QImage.fromData(picture.data)
            painter.drawImage(
                0, 0, whole.scaled(size, Qt.AspectRatioMode.IgnoreAspectRatio, smooth)
            )
    return image


class LessonDocument(QTextDocument):
    """One text at one width. Its images are drawn only when they are first painted."""

    def __init__(
        self,
        blocks: Sequence[Block],
        font: QFont,
        colour: QColor,
        room: QSizeF,
        pixel_ratio: float,
    ) -> None:
        """`room` is the width of the text, and the greatest height of a picture."""
        super().__init__()
        self.illustrations: dict[str, Illustration] = {}
        """By the name of their image in the document."""
        self._undrawn: list[tuple[str, Formula | LessonPicture, QSizeF, QRectF]] = []
        self._colour = colour
        self._room = room
        self._pixel_ratio = pixel_ratio
        self._em = QFontInfo(font).pixelSize()
        self._is_empty = True
        self.setUndoRedoEnabled(False)
        self.setDefaultFont(font)
        self.setDocumentMargin(0)
        self.setIndentWidth(1.6 * self._em)
        cursor = QTextCursor(self)
        for block in blocks:
            self._add(cursor, block, indent=0)
        self.setTextWidth(room.width())

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        """Qt would look for a file of that name. A lesson's text loads nothing."""

    def draw_images(self) -> None:
        for name, source, size, place in self._undrawn:
            pixels = (size * self._pixel_ratio).toSize().expandedTo(QSize(1, 1))
            if isinstance(source, Formula):
                image = QImage(pixels, QImage.Format.Format_ARGB32_Premultiplied)
                image.fill(Qt.GlobalColor.transparent)
                with QPainter(image) as painter:
                    painter.scale(self._pixel_ratio, self._pixel_ratio)
                    QSvgRenderer(source.svg(self._colour.name()).encode()).render(painter, place)
            else:
                image = picture_image(source, pixels, self._colour)
            image.setDevicePixelRatio(self._pixel_ratio)
            self.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        self._undrawn.clear()

    def _add(self, cursor: QTextCursor, block: Block, indent: int) -> None:
        width = max(self._room.width() - indent * self.indentWidth(), 1)
        match block:
            case Paragraph(spans, right_to_left, is_heading):
                self._begin_block(cursor, indent, right_to_left)
                self._add_spans(cursor, spans, width, right_to_left, is_heading)
            case Formula():
                self._begin_block(cursor, indent, centred=True)
                self._add_formula(cursor, block, width)
            case Illustration():
                self._begin_block(cursor, indent, centred=True)
                self._add_illustration(cursor, block, width)
            case CodeBlock(code):
                self._begin_block(cursor, indent)
                self._add_spans(cursor, [Run(code, code=True)], width)
            case Quotation(blocks):
                for each in blocks:
                    self._add(cursor, each, indent + 1)
            case ItemList():
                self._add_list(cursor, block, indent + 1)

    def _begin_block(
        self, cursor: QTextCursor, indent: int, right_to_left: bool = False, centred: bool = False
    ) -> None:
        style = QTextBlockFormat()
        style.setIndent(indent)
        directions = Qt.LayoutDirection
        style.setLayoutDirection(
            directions.RightToLeft if right_to_left else directions.LeftToRight
        )
        if centred:
            style.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        if self._is_empty:
            cursor.setBlockFormat(style)
        else:
            style.setTopMargin(round(self._em * (0.2 if indent else 0.5)))
            cursor.insertBlock(style, QTextCharFormat())
        self._is_empty = False

    def _add_list(self, cursor: QTextCursor, items: ItemList, indent: int) -> None:
        style = QTextListFormat()
        style.setIndent(indent)
        if items.first_number is None:
            style.setStyle(QTextListFormat.Style.ListDisc)
        else:
            style.setStyle(QTextListFormat.Style.ListDecimal)
            style.setStart(items.first_number)
            if (
                items.right_to_left
            ):  # Qt moves the full stop, and the reordering would move it back.
                style.setNumberSuffix(f"{_LEFT_TO_RIGHT_OVERRIDE}.")
        width = max(self._room.width() - indent * self.indentWidth(), 1)
        listed: QTextList | None = None
        for item in items.items:
            self._begin_block(cursor, 0, items.right_to_left)
            if listed is None:
                listed = cursor.createList(style)
            else:
                listed.add(cursor.block())
            for index, block in enumerate(item):
                if index == 0 and isinstance(block, Paragraph):
                    self._add_spans(cursor, block.spans, width, items.right_to_left)
                else:
                    self._add(cursor, block, indent)

    def _add_spans(
        self,
        cursor: QTextCursor,
        spans: Sequence[Run | Formula],
        width: float,
        right_to_left: bool = False,
        bold: bool = False,
    ) -> None:
        for span in spans:
            if isinstance(span, Formula):
                self._add_formula(cursor, span, width)
                continue
            style = QTextCharFormat()
            text = span.text.replace("\n", _LINE_BREAK)
            if span.bold or bold:
                style.setFontWeight(QFont.Weight.Bold)
            if span.italic:
                style.setFontItalic(True)
            if span.code:
                fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
                style.setFontFamilies([fixed.family(), "DejaVu Sans Mono"])
                if right_to_left:
                    text = _LEFT_TO_RIGHT_ISLAND.format(text)
            if span.problem:
                style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
                style.setToolTip(span.problem)
            cursor.insertText(text, style)

    def _add_formula(self, cursor: QTextCursor, formula: Formula, width: float) -> None:
        em = min(self._em, max(width - 1, 1) / formula.width)
        # Qt lowers an image by the descent of its font, so it gets a font that is deep enough.
        font = QFont(self.defaultFont())
        font.setPixelSize(1)
        while QFontMetrics(font).descent() < formula.depth * em and font.pixelSize() < 2000:
            font.setPixelSize(font.pixelSize() + 2)
        ascent = math.ceil(formula.ascent * em)
        size = QSizeF(math.ceil(formula.width * em), ascent + QFontMetrics(font).descent())
        place = QRectF(0, ascent - formula.ascent * em, formula.width * em, formula.height * em)
        style = self._image_format(formula, size, place)
        style.setFont(font)
        style.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBaseline)
        cursor.insertImage(style)

    def _add_illustration(self, cursor: QTextCursor, shown: Illustration, width: float) -> None:
        picture = shown.picture
        largest = max(self._em / _USUAL_TYPE_PIXELS, 1) if picture.kind == "svg" else 1
        scale = min(largest, width / picture.width, self._room.height() / picture.height)
        size = QSizeF(max(int(picture.width * scale), 1), max(int(picture.height * scale), 1))
        style = self._image_format(picture, size, QRectF())
        style.setToolTip(shown.description)
        self.illustrations[style.name()] = shown
        cursor.insertImage(style)

    def _image_format(
        self, source: Formula | LessonPicture, size: QSizeF, place: QRectF
    ) -> QTextImageFormat:
        style = QTextImageFormat()
        style.setName(f"lesson:{len(self._undrawn)}")
        style.setWidth(size.width())
        style.setHeight(size.height())
        self._undrawn.append((style.name(), source, size, place))
        return style
