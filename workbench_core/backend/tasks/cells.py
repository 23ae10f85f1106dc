"""Cells of the table of predictions."""

from typing import Self


class Rounded(str):
    """A number as the table writes it. The Python API gives its whole `value` instead."""

    value: float

    def __new__(cls, value: float, decimals: int) -> Self:
        text = super().__new__(cls, f"{value:.{decimals}f}")
        text.value = float(value)
        return text
