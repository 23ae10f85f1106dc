"""Checks an SVG picture, and writes it afresh with only the elements that draw."""

import base64
import binascii
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from workbench_core.errors import InputError
from workbench_core.lessons.text.rasters import clean_raster
from workbench_core.lessons.text.svg_work import DEEPEST, MOST_ELEMENTS, TOO_COMPLEX, check_work

MOST_BYTES = 2 * 2**20
MOST_EMBEDDED = 8
_SVG = "http://www.w3.org/2000/svg"
_XLINK = "http://www.w3.org/1999/xlink"
_SHAPES = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "image"}
_CONTAINERS = {"svg", "g", "a", "switch", "defs", "symbol", "use", "marker", "clipPath", "mask"}
_PAINTS = {"linearGradient", "radialGradient", "stop", "pattern", "style"}
_KEPT = _SHAPES | _CONTAINERS | _PAINTS | {"text", "tspan", "textPath"}
"""The rest is dropped: metadata, animations, filters, and HTML inside the picture."""
_PIXELS_IN = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}
_OUTSIDE_IN_STYLE = re.compile(r"""url\((?!\s*["']?#)|@import|image-set|src\(|\\""", re.IGNORECASE)
_EMBEDDED = re.compile(r"\s*data:image/(?:png|jpe?g);base64,(.*)", re.DOTALL)
_SAVE_PLAIN = "Save it as a plain SVG file, or as a PNG."
_REFERS_OUTSIDE = f"It refers to another file or to an address. {_SAVE_PLAIN}"
_HAS_SCRIPT = f"It holds a script. {_SAVE_PLAIN}"


def clean_svg(data: bytes) -> tuple[bytes, float, float]:
    """The picture's bytes, and its width and height in pixels."""
    if len(data) > MOST_BYTES:
        raise InputError(f"It is an SVG file of over {MOST_BYTES >> 20} MiB. Save it as a PNG.")
    root = _Reader().read(data)
    check_work(root)
    width, height = _size(root)
    root.attrib.setdefault("viewBox", f"0 0 {width:g} {height:g}")
    root.attrib |= {"width": f"{width:g}", "height": f"{height:g}"}
    root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK}
    return ElementTree.tostring(root, "unicode").encode(), width, height


class _Reader:
    """Builds a tree of the elements that are kept, and refuses a file that reaches outside."""

    def __init__(self) -> None:
        self._builder = ElementTree.TreeBuilder()
        self._open: list[str | None] = []
        """The name of each open element, or None for one that is dropped."""
        self._elements = 0
        self._embedded = 0

    def read(self, data: bytes) -> Element:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        try:
            parser.Parse(data, True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"It is not a valid SVG file ({error}). Save it again.") from None
        root = self._builder.close()
        for style in root.iter("style"):
            del style[:]
            _check_style(style.text or "")
        return root

    def _doctype(self, name: str, system: str | None, public: str | None, has_own: int) -> None:
        if has_own:
            raise InputError(f"It declares entities. {_SAVE_PLAIN}")

    def _start(self, full_name: str, attributes: dict[str, str]) -> None:
        namespace, _, name = full_name.rpartition(" ")
        self._elements += 1
        if self._elements > MOST_ELEMENTS or len(self._open) >= DEEPEST:
            raise InputError(TOO_COMPLEX)
        if name == "script":
            raise InputError(_HAS_SCRIPT)
        is_kept = namespace in (_SVG, "") and name in _KEPT and None not in self._open
        if not self._open and not (is_kept and name == "svg"):
            raise InputError("It is not an SVG file. Save it again.")
        if not is_kept:
            self._open.append(None)
            return
        kept = self._attributes(name, attributes)
        if name == "a":
            name = "tspan" if "text" in self._open else "g"
        self._open.append(name)
        self._builder.start(name, kept)

    def _end(self, full_name: str) -> None:
        if name := self._open.pop():
            self._builder.end(name)

    def _text(self, text: str) -> None:
        if self._open[-1]:
            self._builder.data(text)

    def _attributes(self, element: str, attributes: dict[str, str]) -> dict[str, str]:
        kept = {}
        for full_name, value in attributes.items():
            namespace, _, name = full_name.rpartition(" ")
            if name.lower().startswith("on") and not namespace:
                raise InputError(_HAS_SCRIPT)
            if name == "href":
                if element != "a":  # A link keeps what it shows, and leads nowhere.
                    kept["xlink:href"] = self._target(element, value)
            elif name == "space" and namespace:
                kept["xml:space"] = value
            elif not namespace and name != "filter":
                _check_style(value)
                kept[name] = value
        return kept

    def _target(self, element: str, target: str) -> str:
        if element != "image":
            if not target.startswith("#"):
                raise InputError(_REFERS_OUTSIDE)
            return target
        embedded = _EMBEDDED.match(target)
        if not embedded:
            raise InputError(_REFERS_OUTSIDE)
        self._embedded += 1
        if self._embedded > MOST_EMBEDDED:
            raise InputError(f"It holds over {MOST_EMBEDDED} other pictures. Save it as a PNG.")
        try:
            kind, data, _, _ = clean_raster(base64.b64decode(embedded[1]))
        except binascii.Error:
            raise InputError("A picture inside it is damaged. Save it again.") from None
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _check_style(text: str) -> None:
    if _OUTSIDE_IN_STYLE.search(text):
        raise InputError(_REFERS_OUTSIDE)


def _size(root: Element) -> tuple[float, float]:
    width, height = (_pixels(root.get(side, "")) for side in ("width", "height"))
    box = [_pixels(each) for each in root.get("viewBox", "").replace(",", " ").split()[2:]]
    if len(box) == 2 and all(box):
        width = width or (height * box[0] / box[1] if height else box[0])
        height = width * box[1] / box[0]
    if not (1 <= width <= 100_000 and 1 <= height <= 100_000):
        raise InputError("It states no usable size. Give it a viewBox, or a width and a height.")
    return width, height


def _pixels(length: str) -> float:
    """The length in pixels, or 0 if it is relative or is not a length."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+)([a-z]*)", length.strip())
    return float(found[1]) * _PIXELS_IN.get(found[2], 0) if found else 0
