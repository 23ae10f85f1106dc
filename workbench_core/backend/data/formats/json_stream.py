"""Reads the lists of a large JSON object one item at a time, so the file never fills memory."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from pydantic import JsonValue

_CHUNK = 2**20
_MOST_CHARACTERS = 2**26
"""The longest item. Without a limit, a damaged one would be read up to the end of the file."""
_SPACE = re.compile(r"[ \t\r\n]*")


class JsonStream:
    """A JSON text whose outermost value is an object. Its methods raise `ValueError` if damaged."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._place = 0
        self._lines_passed = 0

    def lists(self) -> Iterator[tuple[str, Iterator[JsonValue]]]:
        """Each key whose value is a list, with its items. Other values are passed over."""
        for _ in self._members("{", "}"):
            key = self._value()
            self._expect(":")
            if self._peek() != "[":
                self._value()
                continue
            items = (self._value() for _ in self._members("[", "]"))
            yield str(key), items
            for _ in items:  # The caller need not read every list.
                pass
        if self._peek():
            raise self._damage("more text follows the end")

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an object or a list, which the caller must then read."""
        self._expect(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._place += 1
                yield
        self._expect(closing)

    def _value(self) -> JsonValue:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._place)
            except json.JSONDecodeError as error:
                if len(self._text) < _MOST_CHARACTERS and self._read_more():
                    continue
                self._place = error.pos
                raise self._damage(error.msg.removesuffix(" at").lower()) from None
            # A number near the end of the text may go on in the next chunk, as "1e-" and "5" do.
            if end + 2 < len(self._text) or not self._read_more():
                self._place = end
                return value

    def _peek(self) -> str:
        """The next character that is not white space, or "" at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._place)
            assert space is not None
            self._place = space.end()
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise self._damage(f"expecting '{character}'")
        self._place += 1

    def _read_more(self) -> bool:
        """At least doubles the unread text, so that a long item is not parsed many times over."""
        more = self._file.read(max(_CHUNK, len(self._text) - self._place))
        if more:
            self._lines_passed += self._text.count("\n", 0, self._place)
            self._text = self._text[self._place :] + more.replace("\0", "")
            self._place = 0
        return bool(more)

    def _damage(self, cause: str) -> ValueError:
        line = self._lines_passed + self._text.count("\n", 0, self._place) + 1
        return ValueError(f"{cause} on line {line}")
