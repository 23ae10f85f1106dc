"""Reads, writes, lists and deletes saved studies. Whoever holds a study's lock may write it."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from workbench_core.errors import InputError, first_line, suggest
from workbench_core.store.disk import explain_write_error, replace_file
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.store.ticket import host_of, how_to_attach, runs_on_hosts
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import (
    FORMAT,
    Study,
    UnreadableStudy,
    studies_folder,
    study_folder,
)

_FILE = "study.json"
_LOCK = "study.lock"
_DAMAGE_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
    InputError,
)
"""What reading JSON, and then an experiment in it, raises on a damaged file."""


def new_id() -> str:
    return secrets.token_hex(4)


def new_study(question: Question) -> Study:
    """A study that has an id, and is not saved yet."""
    now = _date(datetime.now())
    return Study(id=new_id(), question=question, created=now, updated=now, status="running")


def save_study(study: Study) -> Study:
    """Replaces its file, whole or not at all. Returns the study with its new date."""
    study = study.model_copy(update={"updated": _date(datetime.now())})
    restore_study(study)
    return study


def restore_study(study: Study) -> None:
    """Saves the study just as it is, with the date that it has."""
    path = study.folder / _FILE
    draft = study.folder / f".{_FILE}"
    with _writing(path):
        study.folder.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8") as file:
            json.dump(study.model_dump(), file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        replace_file(draft, path)


def lock_study(study_id: str) -> WriterLock:
    """Takes the study's lock, which the caller must release."""
    path = study_folder(study_id) / _LOCK
    lock = WriterLock(path)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not lock.acquire(timeout=0.2):
            raise InputError(
                f"The study {study_id} is running in another window or command. Wait for it, or "
                "stop it there."
            )
    return lock


@contextmanager
def locking_the_list() -> Iterator[None]:
    """Keeps two processes that ask one question at once from starting a study each."""
    lock = WriterLock(studies_folder() / ".lock")
    with _writing(studies_folder()):
        studies_folder().mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=float("inf"))
    try:
        yield
    finally:
        lock.release()


def list_studies() -> list[Study | UnreadableStudy]:
    """Every study, with the one that changed last first."""
    studies: list[Study | UnreadableStudy] = []
    for study_id in _ids():
        try:
            studies.append(_read(study_id))
        except InputError as error:
            try:
                changed = datetime.fromtimestamp(study_folder(study_id).stat().st_mtime)
            except OSError:  # It has just been deleted.
                continue
            studies.append(UnreadableStudy(study_id, _date(changed), str(error)))
    return sorted(studies, key=_moment, reverse=True)


def load_study(study_id: str) -> Study:
    """Raises `InputError` if there is no such study, or if its file cannot be used."""
    _check_id(study_id)
    return _read(study_id)


def delete_study(study_id: str) -> None:
    """Removes the study and its runs. A run that another study reuses stays there."""
    _check_id(study_id)
    if _has_open_jobs(study_id):
        raise InputError(
            f"The sweep {study_id} has jobs in the queue. Cancel them first, as with 'trickbench "
            "queue cancel'."
        )
    with locking_the_list():
        lock_study(study_id).release()  # Windows removes only files that are closed.
        if away := runs_on_hosts(study_folder(study_id)):
            raise InputError(
                f"A run of the study {study_id} is still on {host_of(away[0])}, and would be left "
                f"there. {how_to_attach(away[0])}"
            )
        with _writing(study_folder(study_id)):
            shutil.rmtree(study_folder(study_id))


def _ids() -> list[str]:
    return [file.parent.name for file in studies_folder().glob(f"*/{_FILE}")]


def _check_id(study_id: str) -> None:
    ids = _ids()
    if study_id not in ids:
        hint = suggest(study_id, ids, most=0) if ids else "None is saved yet."
        raise InputError(f"There is no study '{study_id}'. {hint} 'trickbench studies' lists them.")


def _read(study_id: str) -> Study:
    folder = study_folder(study_id)
    was_locked = is_locked(folder / _LOCK)
    study = _parse(folder / _FILE)
    if study.question.kind == "sweep" and _has_open_jobs(study_id):
        return study.model_copy(update={"status": "running"})
    if study.status == "running" and not was_locked and not is_locked(folder / _LOCK):
        return study.model_copy(update={"status": "interrupted"})
    return study


def _has_open_jobs(study_id: str) -> bool:
    return any(not job.outcome for job in JobFolder().jobs(study_id))


def _parse(path: Path) -> Study:
    try:
        fields = json.loads(path.read_text("utf-8"))
        version = fields["format"]
        if version <= FORMAT:
            study = Study.model_validate(fields | {"id": path.parent.name})
            _moment(study)  # The list sorts by this, so it must not fail there.
            return _moved_here(study)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise _damaged(path, f"at {place}") from None
    except _DAMAGE_ERRORS as error:
        raise _damaged(path, first_line(error)) from None
    raise InputError(
        f"{path} comes from a newer Trickbench (study format {version}; this one reads up to "
        f"{FORMAT}). Upgrade Trickbench to open it."
    )


def _damaged(path: Path, detail: str) -> InputError:
    return InputError(
        f"{path} is damaged ({detail}). Delete the study, or ask its question again, which reuses "
        "its runs."
    )


def _moved_here(study: Study) -> Study:
    """Its results name the folder of their runs, which may have been moved or copied since."""
    here = {"runs": str(study.folder)}
    rows = [row.model_copy(update=here) if row.runs else row for row in study.rows]
    folds = study.cross_validation
    if folds is not None and folds.runs:
        folds = folds.model_copy(update=here)
    return study.model_copy(update={"rows": rows, "cross_validation": folds})


def _moment(study: Study | UnreadableStudy) -> float:
    return datetime.fromisoformat(study.updated).timestamp()


def _date(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="microseconds")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(explain_write_error(error, path)) from None
