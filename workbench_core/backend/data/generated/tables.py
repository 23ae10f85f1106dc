"""Writes a table for regression, and sentence pairs for translation."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TypeVar

import numpy as np

from workbench_core.backend.data import keyed

T = TypeVar("T")

_ANIMALS = [
    *(("cat", "gato", "m"), ("dog", "perro", "m"), ("horse", "caballo", "m")),
    *(("bird", "pájaro", "m"), ("monkey", "mono", "m"), ("rabbit", "conejo", "m")),
    *(("cow", "vaca", "f"), ("sheep", "oveja", "f"), ("goat", "cabra", "f")),
    *(("hen", "gallina", "f"), ("spider", "araña", "f"), ("turtle", "tortuga", "f")),
]
_THINGS = [
    *(("book", "libro", "m"), ("hat", "sombrero", "m"), ("shoe", "zapato", "m")),
    *(("plate", "plato", "m"), ("glass", "vaso", "m"), ("mirror", "espejo", "m")),
    *(("box", "caja", "f"), ("chair", "silla", "f"), ("ball", "pelota", "f")),
    *(("key", "llave", "f"), ("shirt", "camisa", "f"), ("cup", "taza", "f")),
]
_ADJECTIVES = [
    *(("red", "rojo"), ("black", "negro"), ("white", "blanco"), ("yellow", "amarillo")),
    *(("small", "pequeño"), ("dirty", "sucio"), ("clean", "limpio"), ("green", "verde")),
    *(("big", "grande"), ("heavy", "pesado"), ("pretty", "bonito"), ("grey", "gris")),
]
_VERBS = [
    *(("sees", "ve"), ("wants", "quiere"), ("finds", "encuentra"), ("hides", "esconde")),
    *(("breaks", "rompe"), ("pushes", "empuja"), ("touches", "toca"), ("bites", "muerde")),
]
_PLACES = [
    *(("", ""), (" in the garden", " en el jardín"), (" in the kitchen", " en la cocina")),
    *((" under the table", " debajo de la mesa"), (" near the river", " cerca del río")),
]


def stream(key: int) -> Iterator[float]:
    """Numbers in [0, 1) that are the same under every version of every library."""
    for block in count():
        yield from keyed.uniform(np.arange(4096), key, block).tolist()


def pick(items: list[T], draws: Iterator[float]) -> T:
    return items[int(next(draws) * len(items))]


def write_friedman(file: Path, rows: int = 5000) -> None:
    """From Friedman (1991): five features decide the target, and five are noise."""
    x = np.stack([keyed.uniform(np.arange(rows), 1991, n) for n in range(22)]).round(4)
    noise = x[10:].sum(axis=0) - 6  # Twelve uniform numbers: nearly normal, of variance 1.
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + noise
    header = ",".join([*(f"x{n}" for n in range(1, 11)), "target"])
    np.savetxt(file, np.vstack([x[:10], y]).T, "%.4f", ",", header=header, comments="")


def write_spanish(file: Path, pairs: int = 6000) -> None:
    """Adjectives follow their noun and agree with it, so word for word will not do."""
    draws, lines = stream(1605), dict[str, str]()
    while len(lines) < pairs:
        parts = _phrase(_ANIMALS, draws), pick(_VERBS, draws), _phrase(_THINGS, draws)
        place = pick(_PLACES, draws)
        english, spanish = (f"{' '.join(p[n] for p in parts)}{place[n]}." for n in (0, 1))
        lines[english.capitalize()] = spanish.capitalize()
    file.write_bytes("".join(f"{a}\t{b}\n" for a, b in lines.items()).encode())


def _phrase(nouns: list[tuple[str, str, str]], draws: Iterator[float]) -> tuple[str, str]:
    noun, name, gender = pick(nouns, draws)
    article, *forms = pick([("the", "el", "la"), ("a", "un", "una")], draws)
    spanish = f"{forms[gender == 'f']} {name}"
    if next(draws) < 0.3:
        return f"{article} {noun}", spanish
    adjective, word = pick(_ADJECTIVES, draws)
    word = word[:-1] + "a" if gender == "f" and word.endswith("o") else word
    return f"{article} {adjective} {noun}", f"{spanish} {word}"
