"""What a run of a command leaves behind: its logs, any watched run, and the score in them."""

import json
import math
import mmap
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Self

from workbench_core.errors import InputError, suggest
from workbench_core.store.run import open_run

LONGEST_LOG_BYTES = 2**22
_TAIL_BYTES = 2000
_TAIL_LINES = 10
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class RunFiles:
    """The files of one attempt at one run, in the study's folder."""

    output_log: Path
    error_log: Path
    watched_run: Path
    """Where `tb.watch` writes, whatever `out` the script gives it."""

    @classmethod
    def unused(cls, folder: Path, name: str) -> Self:
        """A run that is tried again leaves the files of its earlier attempts as they are."""
        stem, attempt = name, 1
        while (folder / f"{stem}.out.log").exists():
            attempt += 1
            stem = f"{name}-attempt-{attempt}"
        return cls(folder / f"{stem}.out.log", folder / f"{stem}.err.log", folder / f"{stem}.h5")

    @property
    def logs(self) -> tuple[Path, Path]:
        return self.output_log, self.error_log

    def score(self, metric: str) -> float:
        """The metric's last value, which may be NaN. Raises `InputError` if there is none."""
        names: set[str] = set()
        for report in self._reports():
            if metric in report:
                return _as_score(metric, report[metric])
            names.update(report)
        if names:
            raise InputError(f"It reported no '{metric}'. {suggest(metric, sorted(names), 20)}")
        raise InputError(
            f"It reported no score. Log '{metric}' with tb.watch, or print one line of JSON at "
            f"the end: print(json.dumps({{{json.dumps(metric)}: value}}))"
        )

    def last_line(self) -> str:
        """The latest thing that the command has printed."""
        written = [log for log in self.logs if log.exists() and log.stat().st_size]
        if not written:
            return ""
        lines = _last_lines(max(written, key=lambda log: log.stat().st_mtime_ns))
        return lines[-1].strip() if lines else ""

    def describe_output(self) -> str:
        """The end of each log, to follow a message."""
        parts = []
        for log in self.logs:
            if lines := _last_lines(log):
                parts += [f"The end of {log}:", *(f"    {line}" for line in lines)]
        return "\n".join(parts) or "It printed nothing."

    def trim_logs(self) -> None:
        for log in self.logs:
            with suppress(OSError):
                if log.stat().st_size > LONGEST_LOG_BYTES:
                    end = _end_of(log, LONGEST_LOG_BYTES)
                    log.write_bytes(b"[Trickbench kept only the end of this log.]\n" + end)

    def _reports(self) -> Iterator[Mapping[str, object]]:
        """Metrics by name: those of watched runs and then the printed ones, each latest first."""
        first = self.watched_run
        later = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
        if first.exists():
            for path in reversed([first, *takewhile(Path.exists, later)]):
                run = open_run(path)
                if run.status != "finished":
                    raise InputError(
                        f"Its watched run is {run.status}, so its last score may not be the final "
                        "one. Let the script leave the block of tb.watch without an error."
                    )
                yield run.metrics
        for log in self.logs:
            for line in _lines_with_braces_backwards(log):
                with suppress(ValueError, RecursionError):
                    printed = json.loads(_COLOURS.sub("", line), parse_int=float)
                    if isinstance(printed, dict):
                        yield dict(_flattened(printed))


def _as_score(metric: str, value: object) -> float:
    if value is None:  # Strict JSON has no NaN, and writes it as null.
        return math.nan
    if not isinstance(value, float):
        raise InputError(f"Its '{metric}' is {json.dumps(value)[:60]}. Report one plain number.")
    return value


def _flattened(printed: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """`{"val": {"loss": 1}}` has the metric `val/loss`."""
    for name, value in printed.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", value


def _lines_with_braces_backwards(log: Path) -> Iterator[str]:
    """The log is mapped and not read, since it may be larger than memory."""
    if not log.stat().st_size:
        return
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = len(text)
        while (brace := text.rfind(b"}", 0, start)) >= 0:
            start = text.rfind(b"\n", 0, brace) + 1
            end = text.find(b"\n", brace)
            if end < 0:
                end = len(text)
            line = text[max(start, end - LONGEST_LOG_BYTES) : end].decode(errors="replace")
            yield from reversed(line.split("\r"))  # A progress bar ends its lines that way.


def _end_of(log: Path, size: int) -> bytes:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read(size)


def _last_lines(log: Path) -> list[str]:
    """As text that is safe to print, whatever bytes the command wrote."""
    if not log.exists():
        return []
    text = _COLOURS.sub("", _end_of(log, _TAIL_BYTES).decode(errors="replace"))
    lines = [_CONTROLS.sub("", line) for line in text.splitlines()]
    return [line for line in lines if line.strip()][-_TAIL_LINES:]
