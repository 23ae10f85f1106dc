"""Reads a number as it is typed on any keyboard: in any script's digits, with a point or a comma.

Files and `--set` are not read this way, so that they mean the same in every country.
"""

import re
import unicodedata
from typing import Any

from workbench_core.errors import InputError
from workbench_core.spec.experiment.files import parse_value

_SIGNS = str.maketrans(
    {
        "\N{ARABIC DECIMAL SEPARATOR}": ".",
        "\N{FULLWIDTH FULL STOP}": ".",
        "\N{IDEOGRAPHIC FULL STOP}": ".",
        "\N{ARABIC COMMA}": ",",
        "\N{ARABIC THOUSANDS SEPARATOR}": ",",
        "\N{FULLWIDTH COMMA}": ",",
        "\N{ARABIC SEMICOLON}": ";",
        "\N{MINUS SIGN}": "-",
        "\N{FULLWIDTH HYPHEN-MINUS}": "-",
        "\N{LEFT-TO-RIGHT MARK}": None,
        "\N{RIGHT-TO-LEFT MARK}": None,
        "\N{ARABIC LETTER MARK}": None,
    }
)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_ONE_COMMA = re.compile(rf"[-+]?\d*,\d+{_EXPONENT}")
_MAYBE_THOUSANDS = re.compile(rf"[-+]?[1-9]\d{{0,2}},\d{{3}}{_EXPONENT}")
_SEVERAL_MARKS = re.compile(rf"[-+]?\d+(?:[,.]\d+){{2,}}{_EXPONENT}")


def with_ascii_digits(text: str) -> str:
    """Only decimal digits change. A superscript stays, or 10² would become 102."""
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text.translate(_SIGNS))


def read_number(typed: str) -> Any:
    """The number that was typed. Text that is no number is read as in an experiment file.

    Raises `InputError` if a comma could be either a decimal comma or a thousands mark.
    """
    text = with_ascii_digits(typed).strip()
    if _MAYBE_THOUSANDS.fullmatch(text):
        whole, fraction = text.replace(",", ""), text.replace(",", ".")
        raise InputError(f"The comma in {text} can be read in two ways. Type {whole} or {fraction}")
    if _SEVERAL_MARKS.fullmatch(text) and "," in text:
        raise InputError(f"Type {text} without thousands marks.")
    if _ONE_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    value = parse_value(text)
    return value if isinstance(value, int | float) else parse_value(typed.strip())


def read_numbers(typed: str) -> list[Any]:
    """A list with commas between its items. With semicolons instead, a comma is a decimal one."""
    text = with_ascii_digits(typed).strip()
    if ";" in text:
        items = text.split(";")
    elif re.search(r"\d,\d", text) and re.search(r",\s|(?<![\d.])0,0\d", text):
        raise InputError(
            "Some of these commas may be decimal commas. Type points, as in 0.9, 0.99, or put "
            "semicolons between the numbers."
        )
    else:
        items = text.split(",")
    return [read_number(item) for item in items if item.strip()]
