"""A run's files are on the disk before anything relies on them, as a power cut requires."""

import os
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a folder")
def test_a_file_is_synced_before_it_replaces_another_and_its_folder_after(fit, monkeypatch):
    events = []

    def replace(new, path, usual=Path.replace):
        if Path(path).suffix == ".h5":
            events.append(("replace", new.stat().st_ino, Path(path).parent.stat().st_ino))
        return usual(new, path)

    monkeypatch.setattr(os, "fsync", lambda file: events.append(("sync", os.fstat(file).st_ino)))
    monkeypatch.setattr(Path, "replace", replace)
    fit({"train.steps": 1})
    places = [place for place, event in enumerate(events) if event[0] == "replace"]
    assert len(places) >= 2  # The run's file is written when it begins and when it ends.
    for place in places:
        _, file, folder = events[place]
        assert (events[place - 1], events[place + 1]) == (("sync", file), ("sync", folder))
