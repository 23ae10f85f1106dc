"""The doctor's findings, and the site's defaults."""

import sys

import pytest

from workbench_core import InputError, load_experiment
from workbench_core.client import machine_checks as machine
from workbench_core.client.health import check_installation
from workbench_core.locations import user_folder

OLD_DRIVER = machine.Driver("535.1", (12, 2))
NEW_DRIVER = machine.Driver("580.9", (13, 0))


@pytest.mark.parametrize(
    ("driver", "build", "usable", "status", "fix"),
    [
        (None, None, [], "ok", ""),
        (None, "13.0", [], "warning", "install its driver"),
        (NEW_DRIVER, None, [], "warning", "CUDA flavour"),
        (OLD_DRIVER, "13.0", [], "failed", "driver for CUDA 13"),
        (OLD_DRIVER, "12.8", ["A100"], "ok", ""),
        (NEW_DRIVER, "13.0", [], "warning", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_driver_is_compared_with_the_cuda_build(driver, build, usable, status, fix):
    check = machine.check_driver(driver, build, usable)
    assert check.status == status and fix in check.fix


@pytest.mark.parametrize(
    ("installed", "build", "usable", "fix"),
    [
        ([12], "13.0", ["A100"], "cuda120, then install Trickbench with its 'dali-cuda13' extra"),
        ([13], "12.8", ["A100"], "cuda130, then install Trickbench with its 'dali' extra"),
        ([12, 13], None, [], "nvidia-dali-cuda120 and nvidia-dali-cuda130"),
        ([13], "13.0", ["A100"], None),
        ([12], "13.0", [], None),
        ([], "13.0", ["A100"], None),
    ],
)
def test_dalis_build_is_compared_with_torchs_on_a_gpu(installed, build, usable, fix):
    check = machine.check_dali_build(installed, build, usable)
    if fix is None:
        assert check is None
    else:
        assert check.status == "warning" and fix in check.fix


@pytest.mark.skipif(sys.platform != "linux", reason="builds only on Linux")
@pytest.mark.parametrize(
    ("compiler", "words"), [("/no/c++", "There is no"), ("false", "cannot build")]
)
def test_a_missing_or_broken_compiler_comes_with_its_fix(monkeypatch, compiler, words):
    monkeypatch.setenv("CXX", compiler)
    check = machine.check_compiler()
    assert check.status == "warning" and words in check.detail and "apt install" in check.fix


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/shm")
def test_missing_shared_memory_comes_with_its_fix(tmp_path):
    check = machine.check_shared_memory(tmp_path / "none")
    assert check.status == "warning" and "--shm-size" in check.fix


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("TRICKBENCH_SITE", str(tmp_path / "site.toml"))
    monkeypatch.delenv("TRICKBENCH_HOME")
    return tmp_path / "site.toml"


def test_site_defaults_apply_to_folders_and_templates_but_not_to_a_users_file(
    site, tmp_path, monkeypatch
):
    monkeypatch.setenv("USER", "ada")
    site.write_text(f"runs = '{tmp_path}/$USER'\n[experiment]\ndata.workers = 7")
    (tmp_path / "mine.toml").write_text("")
    assert user_folder("runs") == tmp_path / "ada"
    assert (load_experiment("mlp").data.workers, load_experiment("gan").data.image_size) == (7, 32)
    assert load_experiment(tmp_path / "mine.toml").data.workers == "auto"


@pytest.mark.parametrize(
    "text", ["run = 'x'", "runs = 1", "runs = '/$NO_SUCH_NAME'", "[", "[experiment]\nsede = 1"]
)
def test_a_mistake_in_the_site_defaults_names_their_file(site, text):
    site.write_text(text)
    with pytest.raises(InputError, match=r"site\.toml"):
        load_experiment()
        user_folder("runs")
    failed = [check.name for check in check_installation() if check.status == "failed"]
    assert failed == ["site defaults"]
