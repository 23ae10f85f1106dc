"""Writes a table for regression, and sentence pairs for translation."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TypeVar

import numpy as np

from workbench_core.backend.data import keyed

T = TypeVar("T")

# Each word in English and in Spanish, and for a noun its gender in Spanish.
_ANIMALS = [
    ("cat", "gato", "m"), ("dog", "perro", "m"), ("horse", "caballo", "m"),
    ("bird", "pájaro", "m"), ("monkey", "mono", "m"), ("rabbit", "conejo", "m"),
    ("cow", "vaca", "f"), ("sheep", "oveja", "f"), ("goat", "cabra", "f"),
    ("hen", "gallina", "f"), ("spider", "araña", "f"), ("turtle", "tortuga", "f"),
]  # fmt: skip
_THINGS = [
    ("book", "libro", "m"), ("hat", "sombrero", "m"), ("shoe", "zapato", "m"),
    ("plate", "plato", "m"), ("glass", "vaso", "m"), ("mirror", "espejo", "m"),
    ("box", "caja", "f"), ("chair", "silla", "f"), ("ball", "pelota", "f"),
    ("key", "llave", "f"), ("shirt", "camisa", "f"), ("cup", "taza", "f"),
]  # fmt: skip
_ADJECTIVES = [
    ("red", "rojo"), ("black", "negro"), ("white", "blanco"), ("yellow", "amarillo"),
    ("small", "pequeño"), ("dirty", "sucio"), ("clean", "limpio"), ("green", "verde"),
    ("big", "grande"), ("heavy", "pesado"), ("pretty", "bonito"), ("grey", "gris"),
]  # fmt: skip
_VERBS = [
    ("sees", "ve"), ("wants", "quiere"), ("finds", "encuentra"), ("hides", "esconde"),
    ("breaks", "rompe"), ("pushes", "empuja"), ("touches", "toca"), ("bites", "muerde"),
]  # fmt: skip
_PLACES = [
    ("", ""), (" in the garden", " en el jardín"), (" in the kitchen", " en la cocina"),
    (" under the table", " debajo de la mesa"), (" near the river", " cerca del río"),
]  # fmt: skip


def stream(key: int) -> Iterator[float]:
    """Endless numbers in [0, 1), which are the same under every version of every library."""
    for block in count():
        yield from keyed.uniform(np.arange(4096), key, block).tolist()


def pick(items: list[T], draws: Iterator[float]) -> T:
    return items[int(next(draws) * len(items))]


def write_friedman(file: Path, rows: int = 5000) -> None:
    """Writes the problem of Friedman (1991): five features decide the target, and five do not."""
    x = np.stack([keyed.uniform(np.arange(rows), 1991, n) for n in range(22)]).round(4)
    noise = x[10:].sum(axis=0) - 6  # A sum of twelve uniform numbers is nearly standard normal.
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + noise
    header = ",".join([*(f"x{n}" for n in range(1, 11)), "target"])
    np.savetxt(file, np.vstack([x[:10], y]).T, "%.4f", ",", header=header, comments="")


def write_spanish(file: Path, pairs: int = 6000) -> None:
    """Writes sentence pairs. Adjectives follow and agree with their noun, unlike in English."""
    draws = stream(1605)
    translations: dict[str, str] = {}
    while len(translations) < pairs:
        parts = _noun_phrase(_ANIMALS, draws), pick(_VERBS, draws), _noun_phrase(_THINGS, draws)
        english, spanish = (" ".join(words) for words in zip(*parts, strict=True))
        english_place, spanish_place = pick(_PLACES, draws)
        sentence = f"{english}{english_place}.".capitalize()
        translations[sentence] = f"{spanish}{spanish_place}.".capitalize()
    lines = (f"{english}\t{spanish}\n" for english, spanish in translations.items())
    file.write_bytes("".join(lines).encode())


def _noun_phrase(nouns: list[tuple[str, str, str]], draws: Iterator[float]) -> tuple[str, str]:
    noun, spanish_noun, gender = pick(nouns, draws)
    article, masculine, feminine = pick([("the", "el", "la"), ("a", "un", "una")], draws)
    spanish = f"{feminine if gender == 'f' else masculine} {spanish_noun}"
    if next(draws) < 0.3:
        return f"{article} {noun}", spanish
    adjective, spanish_adjective = pick(_ADJECTIVES, draws)
    if gender == "f" and spanish_adjective.endswith("o"):
        spanish_adjective = spanish_adjective[:-1] + "a"
    return f"{article} {adjective} {noun}", f"{spanish} {spanish_adjective}"
