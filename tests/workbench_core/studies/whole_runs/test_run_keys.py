"""A run is reused by its key, so the key must change with all that can change the result."""

import os
from importlib import metadata
from pathlib import Path

import pytest

from tests.support.datasets import write_classes, write_image
from tests.support.saved_studies import write_table
from workbench_core.backend.data import identity, stores
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.service.handlers import machine
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.studies.saved import origin
from workbench_core.studies.whole_runs.shelf import WantedRun
from workbench_core.studies.whole_runs.survey import Survey

MODEL = "from torch import nn\nimport helper\n\nclass Net(nn.Linear):\n    pass\n"
DATASET = """
from pathlib import Path
import numpy as np

class Rows:
    def __init__(self):
        self.rows = np.loadtxt(Path(__file__).with_name("rows.txt"))
    def __len__(self):
        return len(self.rows)
    def __getitem__(self, index):
        return self.rows[index], index % 2
"""


def key_of(experiment):
    """The key that a new study would give the run."""
    return WantedRun(experiment, Survey(handle).origin(experiment), False, Path()).key


def test_names_and_checkpoints_are_not_in_the_key_and_nor_is_the_datas_date(tiny):
    before = key_of(tiny)
    write_table(Path(tiny.data.source))
    same = {"name": "Other", "train.keep_checkpoints": 9, "train.checkpoint_seconds": 1}
    assert key_of(tiny.with_values(same)) == before


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"train.lr": 0.051},
        {"train.threads": 2},
        {"tricks.ema": True},
        {"data.hold_back": True},
        {"changes": [{"step": 2, "set": {"train.lr": 0.01}}]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_experiment_is_in_the_key(tiny, change):
    assert key_of(tiny.with_values(change)) != key_of(tiny)


def test_a_teachers_file_is_in_the_key(tiny, tmp_path):
    teacher = tmp_path / "teacher.h5"
    student = tiny.with_values({"tricks.distillation.teacher": str(teacher)})
    teacher.write_bytes(b"one teacher")
    before = key_of(student)
    teacher.write_bytes(b"another")
    assert key_of(student) != before


def test_the_data_is_in_the_key_even_while_the_service_has_its_old_listing(tiny):
    handle(DataSummaryRequest(tiny))
    before = key_of(tiny)
    write_table(Path(tiny.data.source), seed=1)
    assert key_of(tiny) != before


def test_the_data_is_identified_whatever_the_split_of_another_seed(tiny):
    """With two validation samples, some seeds have one in each half and others do not."""
    few = tiny.with_values({"data.validation": 0.02, "data.hold_back": True})
    with pytest.raises(InputError, match="hold half of it back"):
        handle(DataSummaryRequest(few.with_values({"seed": 0})))
    usable = few.with_values({"seed": 1})
    assert handle(DataSummaryRequest(usable)).samples["val"] == 2
    assert key_of(usable) != key_of(tiny)


def test_the_groups_are_in_the_key(tiny):
    """Renaming a group leaves the samples and this seed's split as they were."""
    table = Path(tiny.data.source)
    header, *rows = table.read_text().splitlines()

    def key_with(last_group):
        groups = [*(f"g{index // 4:02}" for index in range(len(rows) - 4)), *[last_group] * 4]
        lines = [f"{group},{row}" for group, row in zip(groups, rows, strict=True)]
        table.write_text("\n".join([f"patient,{header}", *lines]))
        return key_of(tiny.with_values({"data.group_by": "patient"}))

    assert key_with("y") != key_with("z")


def test_an_image_that_the_fingerprint_skips_is_in_the_key(tiny, tmp_path, monkeypatch):
    for module in (stores, identity):
        monkeypatch.setattr(module, "MOST_FILES_HASHED", 2)
    folder = write_classes(tmp_path / "images", {"a": 3, "b": 3}, suffix=".bmp")
    experiment = tiny.with_values({"data.source": str(folder)})
    before = key_of(experiment)
    os.utime(write_image(folder / "a" / "1.bmp", colour="red"), (1, 1))
    assert key_of(experiment) != before


def test_any_sample_of_a_users_dataset_is_in_the_key(tiny, tmp_path):
    (tmp_path / "rows.py").write_text(DATASET)
    experiment = tiny.with_values({"data.source": f"{tmp_path}/rows.py:Rows"})
    user_code.trust(experiment.python_files())
    rows = ["0 1"] * 300
    (tmp_path / "rows.txt").write_text("\n".join(rows))
    before = key_of(experiment)
    rows[1] = "0 2"  # A run's own fingerprint reads only every fourth or fifth sample.
    (tmp_path / "rows.txt").write_text("\n".join(rows))
    assert key_of(experiment) != before


@pytest.mark.parametrize("file", ["net.py", "helper.py", "parts/deep.py", "weights.pth"])
def test_the_users_files_are_in_the_key(tiny, tmp_path, file):
    (tmp_path / "parts").mkdir()
    texts = {"net.py": MODEL, "helper.py": "from parts import deep\n", "parts/deep.py": ""}
    for name, text in (texts | {"weights.pth": "1"}).items():
        (tmp_path / name).write_text(text)
    model = {"source": f"{tmp_path}/net.py:Net", "pretrained": f"{tmp_path}/weights.pth"}
    experiment = tiny.with_values({"model": model})
    before = key_of(experiment)
    with (tmp_path / file).open("a") as edited:
        edited.write("SIZE = 2\n")
    assert key_of(experiment) != before


def test_trickbenchs_own_code_is_in_the_key(tiny, tmp_path, monkeypatch):
    code = tmp_path / "package" / "engine" / "step.py"
    code.parent.mkdir(parents=True)
    code.write_text("RATE = 1\n")
    monkeypatch.setattr(origin, "PACKAGE", tmp_path / "package")
    before = key_of(tiny)
    code.write_text("RATE = 2\n")
    assert key_of(tiny) != before


def test_torchs_version_is_in_the_key(tiny, monkeypatch):
    before = key_of(tiny)
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "9" if name == "torch" else version(name))
    assert key_of(tiny) != before


@pytest.mark.parametrize("part", ["processor", "instruction_set", "device_name"])
def test_the_machine_is_in_the_key(tiny, monkeypatch, part):
    before = key_of(tiny)
    describe = machine.describe_machine
    monkeypatch.setattr(machine, "describe_machine", lambda device: describe(device) | {part: "?"})
    assert key_of(tiny) != before
