"""Plays lessons in the real window, and saves their screens as a class would see them.

    python benchmarks/lesson_screens.py LESSON... --out FOLDER [--seeds N] [--knob]

The window is in presentation mode, at 1280x720. Without a display, it is drawn off screen. For
each round, this prints the figures, whether they came out as claimed, and any text that did not
fit. It exits with 1 if a claim failed, a text had to scroll, or a view could not be drawn.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer, qInstallMessageHandler
from window_probe import wait_until

from app.panels.lessons.player import Player
from app.shell.launch import make_application
from app.shell.window import MainWindow
from app.state.lesson_play import Stage
from app.widgets.theme import THEMES
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.result import Result
from workbench_core.spec.catalog import bundled


class Audience:
    """Plays lessons, and counts what went wrong."""

    def __init__(self, window: MainWindow, options: argparse.Namespace) -> None:
        self._window = window
        self._options = options
        self.faults = 0

    @property
    def _player(self) -> Player:
        return self._window.panels["Lesson"].player

    def play(self, source: str) -> None:
        lesson = load_lesson(source)
        name = Path(source).stem
        self._window.panels["Lesson"].open(Path(source))
        for offset in range(self._options.seeds):
            rounds = tuple(round.varied(offset, self._options.steps) for round in lesson.rounds)
            self._player.open(replace(lesson, rounds=rounds))
            for number in range(1, len(rounds) + 1):
                stem = f"{name}-round{number}" + (f"-seed{offset}" if offset else "")
                if not self._play_round(stem, is_first_seed=offset == 0):
                    return
                if number < len(rounds):
                    self._player.go_on()

    def _play_round(self, stem: str, is_first_seed: bool) -> bool:
        """Ends on the round's conclusion. Returns whether its race could run."""
        player = self._player
        player.predict(0)
        if is_first_seed:
            self._save(f"{stem}-question")
        result = self._race(stem)
        if result is None:
            return False
        print(f"  as_claimed: {result.as_claimed}", flush=True)
        self.faults += not result.as_claimed
        while player.play.stage is Stage.PAGES:
            if is_first_seed:
                self._save(f"{stem}-page{player.play.page_index + 1}")
            player.go_on()
        self._save(f"{stem}-conclusion")
        if is_first_seed and self._options.knob and player.round.knob:
            player.play.show_knob()
            for index in (0, len(player.round.knob.values) - 1):
                player.play.turn_knob(index)
                if index not in player.play.tried and self._race(f"{stem}-knob{index}"):
                    self._save(f"{stem}-knob{index}")
            player.go_back()
        return True

    def _race(self, stem: str) -> Result | None:
        play = self._player.play
        start = time.perf_counter()
        play.go_on()
        wait_until(lambda: play.running is None)
        race = play.shown_race
        if play.error or race is None or race.result is None:
            print(f"{stem}: the race could not run. {play.error}")
            self.faults += 1
            return None
        print(f"{stem} ({time.perf_counter() - start:.1f} s): {race.result.headline()}")
        print(*(f"  {line}" for line in race.result.findings()), sep="\n", flush=True)
        return race.result

    def _save(self, name: str) -> None:
        text_pane, display = self._player.text_pane, self._player.display
        _pause()
        wait_until(lambda: text_pane.is_settled and not display.is_busy)
        self._window.grab().save(str(self._options.out / f"{name}.png"))
        if hidden := text_pane.verticalScrollBar().maximum():
            print(f"  {name}: THE TEXT NEEDS SCROLLING, by {hidden} pixels.")
            self.faults += 1
        elif text_pane.scale < 1:
            print(f"  {name}: the text was shrunk to {text_pane.scale:.0%} to fit.")
        if display.view.isVisible() and display.view.problem:
            print(f"  {name}: {display.view.problem}")
            self.faults += 1


def _pause() -> None:
    """Lets the window lay itself out."""
    loop = QEventLoop()
    QTimer.singleShot(200, loop.quit)
    loop.exec()


def _paths(names: list[str]) -> list[str]:
    lessons = bundled.lessons()
    if names == ["all"]:
        return [str(path) for path in lessons.values()]
    numbered = {str(int(path.name.partition("-")[0])): path for path in lessons.values()}
    return [str((lessons | numbered).get(name, name)) for name in names]


def _draw_off_screen(folder: Path, size: str) -> None:
    width, height = map(int, size.split("x"))
    settings = folder / "screen.json"
    settings.write_text(json.dumps({"screens": [{"width": width, "height": height}]}))
    os.environ["QT_QPA_PLATFORM"] = f"offscreen:configfile={settings}"
    qInstallMessageHandler(_print_qt_message)


def _print_qt_message(kind: object, context: object, message: str) -> None:
    if "This plugin does not support" not in message:  # Of a window manager, which it lacks.
        print(message, file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description="Saves the screens of lessons.")
    parser.add_argument("lessons", nargs="+", help="Files, names or numbers of lessons, or 'all'.")
    parser.add_argument("--out", type=Path, required=True, help="The folder for the pictures.")
    parser.add_argument("--seeds", type=int, default=1, help="Play on this many seeds.")
    parser.add_argument("--knob", action="store_true", help="Also try each knob's two ends.")
    parser.add_argument("--steps", type=int, help="Train this many steps, to check the layout.")
    parser.add_argument("--theme", choices=list(THEMES), default="light")
    parser.add_argument("--size", default="1280x720", help="The screen's size, without a display.")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("TRICKBENCH_HOME", home)
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            _draw_off_screen(Path(home), options.size)
        application, window = make_application(), MainWindow()
        window.show()
        window.appearance.set_theme(THEMES[options.theme])
        window.appearance.present(True)
        audience = Audience(window, options)
        try:
            for path in _paths(options.lessons):
                audience.play(path)
        finally:
            window.shut_down()
            application.quit()
    return int(audience.faults > 0)


if __name__ == "__main__":
    sys.exit(main())
