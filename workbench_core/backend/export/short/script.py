"""Puts the short script together, and writes it with the files that it reads."""

import json
import textwrap
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from workbench_core.backend.data.script import write_samples
from workbench_core.backend.export.assembly import Requirements, names_needed_by
from workbench_core.backend.export.evaluated_code import with_evaluated_model
from workbench_core.backend.export.loop_code import reason_to_leave_out
from workbench_core.backend.export.model_code import short_model_code
from workbench_core.backend.export.names import names_read_in
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.script_base import ScriptBase
from workbench_core.backend.export.short.data import data_code
from workbench_core.backend.export.short.loop import ShortLoop
from workbench_core.backend.export.short.validation import main_metric, needs_of, validation_code
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.export.wrapping import WIDTH, wrap_long_lines
from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.tricks.base import ShortCode, Trick
from workbench_core.backend.tricks.trick_set import unsupported_reason
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.store.outputs import creating

_OWN_DRAWS = "The script has its own random draws, so it scores as another seed of the run would."
_USUAL_IMPORTS = {
    "Path": "from pathlib import Path",
    "np": "import numpy as np",
    "torch": "import torch",
}
"""Snippets take these for granted, so the script gets each one whose name it reads."""
_OWN_NAMES = {"Images", "EXTRAS"}
_LONGEST_PATH_PIECE = 70


class ShortScript(ScriptBase):
    """An experiment as someone would write it by hand. It comes near the run, and says how near.

    Making one raises `NoShortScript` if the task or the data has no such form.
    """

    def _prepare(self, failed: Mapping[str, str]) -> None:
        self._objects: list[str] = []
        self._values: list[str] = []
        self._tricks = self._trick_lines(failed)
        self._data = data_code(self._preprocessing, self._is_for_saving, self._held_out)
        self._validates = len(self._preprocessing.dataset.validated) > 0
        self._validation = Snippet("")
        self._extras = dict(self._data.extras)
        dataset = self._preprocessing.dataset
        if self._data.needs_data_file and (dataset.classes or dataset.details):
            # That file has only numbers, and these two say what the numbers mean.
            self._extras |= {"classes": list(dataset.classes), "details": dataset.details}
        self.notes += self._data.notes
        if self._validates:
            to_device = self._data.to_device
            head = self._train_state.head
            self._validation = validation_code(self._task, self._tricks, head, to_device)
            needs = needs_of(self._task)
            self._extras |= needs.extras
            self.notes += [needs.note] if needs.note else []
        self.notes = [_OWN_DRAWS, *self.notes, *self._loop("train", {}).notes()]
        if not self._data.needs_data_file and self._preprocessing.dataset.options.hold_back:
            self.notes.append("Like the run, it validates without the held-back samples.")

    def text(self, stem: str = "train") -> str:
        reserved = {*_OWN_NAMES, *_USUAL_IMPORTS}
        reserved |= names_needed_by([self._data.definitions, self._validation])
        reserved |= names_needed_by([self._loop(stem, dict.fromkeys(self._models, "model")).code()])
        sections: list[Snippet] = []
        expressions = {}
        for name, built in self._models.items():
            definitions, expressions[name] = short_model_code(self._task, name, built, reserved)
            sections += definitions
        sections += [self._data.definitions, self._validation, self._loop(stem, expressions).code()]

        requirements = Requirements()
        blocks = []
        for section in sections:
            blocks += [block for block in (requirements.add(section), section.lines) if block]
        used = names_read_in("\n".join(blocks))
        preamble = ""
        if "EXTRAS" in used:
            preamble = f"EXTRAS = json.loads({_beside(self._extras_name(stem))}.read_text())"
            used |= names_read_in(preamble)
        imports = tuple(line for name, line in _USUAL_IMPORTS.items() if name in used)
        requirements.add(Snippet("", imports=imports))
        script = render(
            "short/script",
            docstring=self._docstring(),
            imports=requirements.import_blocks(),
            constants=requirements.constants,
            preamble=preamble,
            blocks=blocks,
        )
        return wrap_long_lines(script.lines) + "\n"

    def write(self, path: Path, replace: bool = False) -> list[Path]:
        """Writes the script and, beside it, what it needs besides the user's own files."""
        written = [path]
        with ExitStack() as stack:

            def create_beside(name: str) -> Path:
                written.append(path.with_name(name))
                may_replace = replace and self._is_earlier_export(written[-1], path)
                return stack.enter_context(creating(written[-1], may_replace))

            new_script = stack.enter_context(creating(path, replace))
            if self._data.needs_data_file:
                with create_beside(self._data_name(path.stem)).open("wb") as file:
                    self.notes += write_samples(self._preprocessing, file, self._held_out)
            if self._extras:
                create_beside(self._extras_name(path.stem)).write_text(json.dumps(self._extras))
            new_script.write_text(self.text(path.stem), "utf-8")
        return written

    def _is_earlier_export(self, file: Path, script: Path) -> bool:
        """The user agreed only to replace the script, so any other file must be that script's own.

        A script need not read the extras that go with its data file.
        """
        if self._belongs_to_script(file, script):
            return True
        data_files = (script.with_name(f"{script.stem}-data.{each}") for each in ("csv", "npz"))
        is_extras = file.name == self._extras_name(script.stem)
        return is_extras and any(self._belongs_to_script(each, script) for each in data_files)

    def _trick_lines(self, failed: Mapping[str, str]) -> TrickLines:
        codes = []
        for trick in self._each_trick():
            name = trick.entry.name
            short = self._short_code(trick, failed.get(name))
            code = dict(short.code)
            if code.pop("metrics", None):
                self.notes.append(f"The metric of the trick '{name}' is left out.")
            elif not code:
                self.notes.append(f"The trick '{name}' is left out. {short.note}")
            elif short.note:
                self.notes.append(f"The trick '{name}' differs from the run's. {short.note}")
            codes.append(code)
            self._objects += short.objects
            self._values += short.values
        if constructor_of(self._experiment.train).has_evaluation_weights:
            codes = with_evaluated_model(codes, self._task, short=True)
            self._objects.append("evaluated")
        return TrickLines(codes)

    def _short_code(self, trick: Trick, failure: str | None) -> ShortCode:
        """The trick's lines, or no lines and the reason."""
        if reason := failure or unsupported_reason(trick):
            return ShortCode({}, note=reason)
        short = trick.short_code()
        parts = self._task.script_parts()
        if reason := reason_to_leave_out(short.code, parts, {"loss", main_metric(self._task)}):
            return ShortCode({}, note=reason)
        return short

    def _loop(self, stem: str, models: dict[str, str]) -> ShortLoop:
        return ShortLoop(
            experiment=self._experiment,
            task=self._task.script_parts(),
            tricks=self._tricks,
            objects=self._objects,
            values=self._values,
            data=self._data,
            data_path=self._data_path(stem),
            models=models,
            modules=self._train_state.models,
            head=self._train_state.head,
            batch_plan=self._batch_plan(),
            training_samples=len(self._preprocessing.dataset.train),
            validates=self._validates,
            device=None if self._chooses_device else str(self._device),
        )

    def _data_path(self, stem: str) -> Snippet:
        source = self._data.source
        if source is None:
            return Snippet(_beside(self._data_name(stem)))
        # A long path is given in pieces, which can stand on lines of their own.
        first, *rest = source.parts
        pieces = [Path(first)]
        for part in rest:
            if len(str(pieces[-1] / part)) > _LONGEST_PATH_PIECE:
                pieces.append(Path(part))
            else:
                pieces[-1] /= part
        return Snippet(f"Path({', '.join(repr(str(piece)) for piece in pieces)})")

    def _extras_name(self, stem: str) -> str:
        return f"{stem}-extras.json"

    def _docstring(self) -> str:
        about = self._task.script_parts().about
        summary = f"Trains {about} in plain PyTorch, with other random draws than the run's."
        differences = [note for note in self.notes if note != _OWN_DRAWS]
        if not differences:
            return summary
        lines = [summary, ""]
        for note in differences:
            # The margin leaves room for escapes, which must not be split.
            lines += map(_escaped, textwrap.wrap(note, WIDTH - 4))
        return "\n".join(lines) + "\n"


def _beside(name: str) -> str:
    return f"Path(__file__).with_name({name!r})"


def _escaped(text: str) -> str:
    """Notes quote the user's own names, which must stay text inside a docstring."""
    return "".join(repr(each)[1:-1] for each in text).replace('"', '\\"')
