"""References to the user's code, and how it is imported and trusted. No test here needs torch."""

import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.projects import write_files
from workbench_core import InputError, load_experiment
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import save_experiment
from workbench_core.spec.experiment.own_code import copies, names, record


@pytest.fixture(autouse=True)
def nothing_is_trusted(monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())


def load(reference, folder=None):
    file, name = user_code.split_reference(user_code.absolute_reference(reference, folder, "key"))
    user_code.trust([file])
    return user_code.load(file, name)


LAYOUTS = {
    "relative imports": (
        "pkg/deep/net.py:Net",
        {"pkg/__init__.py": "", "pkg/deep/__init__.py": "", "pkg/parts.py": "X = 7"}
        | {"pkg/deep/net.py": "from ..parts import X\ndef Net(): return X"},
    ),
    "a re-export": (
        "pkg:Net",
        {"pkg/__init__.py": "from .net import *", "pkg/parts.py": "X = 7"}
        | {"pkg/net.py": "from pkg.parts import X\ndef Net(): return X"},
    ),
    "a src layout": (
        "pkg.net:Net",
        {"src/pkg/__init__.py": "", "src/pkg/parts.py": "X = 7"}
        | {"src/pkg/net.py": "import pkg.parts\ndef Net(): return pkg.parts.X"},
    ),
    "a namespace package": (
        "space.inner.net:Net",
        {"space/parts.py": "X = 7"}
        | {"space/inner/net.py": "from .. import parts\ndef Net(): return parts.X"},
    ),
    "a file named as its folder": (
        "model/model.py:Net",
        {"base/__init__.py": "A = 3", "model/loss.py": "B = 4"}
        | {"model/model.py": "from base import A\nfrom model.loss import B\nNet = lambda: A + B"},
    ),
    "a sibling that imports from the root": (
        "nets/net.py:Net",
        {"common/sizes.py": "X = 7", "nets/layers.py": "from common.sizes import X"}
        | {"nets/net.py": "import layers\ndef Net(): return layers.X"},
    ),
    "a package named as one of Python's": (
        "code/net.py:Net",
        {"code/__init__.py": "", "code/parts.py": "X = 7"}
        | {"code/net.py": "from .parts import X\ndef Net(): return X"},
    ),
    "a package named as an installed one": (
        "app.net:Net",
        {"app/__init__.py": "", "app/parts.py": "X = 7"}
        | {"app/net.py": "def Net():\n from app.parts import X\n return X"},
    ),
    "dots in its path": (
        "try.2/net.v1.py:Net",
        {"common.py": "X = 7", "try.2/net.v1.py": "from common import X\ndef Net(): return X"},
    ),
    "a file named as the library that it imports": (
        "tomlkit.py:Net",
        {"tomlkit.py": "import tomlkit\ndef Net(): return tomlkit.parse('x = 7')['x']"},
    ),
    "a change to sys.path": (
        "net.py:Net",
        {"vendor/lib/extra.py": "X = 7"}
        | {
            "net.py": "import sys, os\nsys.path.append(os.path.dirname(__file__) + '/vendor/lib')\n"
            "import extra\ndef Net(): return extra.X"
        },
    ),
    "a computed name": (
        "net.py:Net",
        {"zoo/wide.py": "X = 7"}
        | {"net.py": "import importlib\nNet = lambda: importlib.import_module('zoo.' + 'wide').X"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_loads_and_its_stored_copy_does_without_the_files(layout, tmp_path):
    ours = importlib.import_module("app")
    reference, files = LAYOUTS[layout]
    project = write_files(tmp_path / "project", files | {"train.py": "raise SystemExit"})
    assert load(reference, project)() == 7
    assert sys.modules["app"] is ours

    file, name = user_code.split_reference(user_code.absolute_reference(reference, project, ""))
    stored = record.code_facts(user_code.sources_of([file]))["files"]
    assert stored == {str(project / path): text for path, text in files.items()}
    project.rename(tmp_path / "gone")
    assert load(f"{copies.write_copy(stored)[str(file)]}:{name}")() == 7


@pytest.mark.parametrize(
    "layout",
    ["relative imports", "a file named as its folder", "a sibling that imports from the root"],
)
def test_an_exported_script_imports_the_same_code(layout, tmp_path):
    reference, files = LAYOUTS[layout]
    file, name = user_code.split_reference(str(write_files(tmp_path, files) / reference))
    call = user_code.snippet(file, name).lines
    program = f"from workbench_core.spec.catalog.snippets import *; print({call}())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "7\n"


def project_of(number):
    return {
        "models/__init__.py": "from .net import Net",
        "models/net.py": "class Net:\n def __call__(self):\n  import utils\n  return utils.X",
        "utils.py": f"X = {number}",
    }


def test_two_projects_with_the_same_names_keep_their_own_code_and_follow_edits(tmp_path):
    first, second = (write_files(tmp_path / str(n), project_of(n)) for n in (1, 2))
    one, two = load("models:Net", first)(), load("models:Net", second)()
    assert [one(), two(), one()] == [1, 2, 1]
    assert pickle.loads(pickle.dumps(one))() == 1
    (first / "utils.py").write_text("X = 3")  # The same size, and perhaps the same second.
    assert [load("models:Net", first)()(), two()] == [3, 2]
    (second / "utils.py").unlink()
    with pytest.raises(ModuleNotFoundError):
        load("models:Net", second)()()


@pytest.mark.parametrize("layout", ["a re-export", "a computed name"])
def test_an_imported_file_that_is_edited_needs_new_trust(layout, tmp_path):
    reference, files = LAYOUTS[layout]
    write_files(tmp_path, files)
    file, name = user_code.split_reference(user_code.absolute_reference(reference, tmp_path, ""))
    user_code.trust([file])
    edited = tmp_path / next(path for path, text in files.items() if text == "X = 7")
    edited.write_text("X = 8\nopen(__file__ + '.ran', 'w').close()")
    assert user_code.untrusted([file]) == [file] and user_code.untrusted_parts(file) == [edited]
    with pytest.raises(InputError, match=f"{edited.name} is Python code"):
        user_code.load(file, name)()
    assert not list(tmp_path.rglob("*.ran"))


def test_trusting_a_file_does_not_let_an_experiment_name_the_one_beside_it(tmp_path):
    write_files(tmp_path, {"net.py": "Net = 1", "other.py": "Net = 2"})
    assert load("net.py:Net", tmp_path) == 1
    with pytest.raises(InputError, match="trust"):
        user_code.load(tmp_path / "other.py", "Net")


def test_an_installed_module_keeps_its_name_and_needs_trust_too():
    experiment = load_experiment().with_values({"model.source": "fractions:Fraction"})
    assert experiment.models["main"].source == "fractions:Fraction"
    [file] = experiment.python_files()
    with pytest.raises(InputError, match="trust"):
        user_code.load(file, "Fraction")
    assert load("fractions:Fraction") is importlib.import_module("fractions").Fraction
    assert user_code.sources_of([file]) == {}
    with pytest.raises(InputError, match=r"no Python module 'nowhere\.net'"):
        load("nowhere.net:Net")


def test_an_editable_install_is_the_users_code(tmp_path, monkeypatch):
    write_files(tmp_path, {"lib/editable/__init__.py": "X = 7", "a/b.py": "from editable import X"})
    monkeypatch.syspath_prepend(tmp_path / "lib")
    assert load("b.py:X", tmp_path / "a") == 7
    stored = record.code_facts(user_code.sources_of([tmp_path / "a/b.py"]))["files"]
    (tmp_path / "lib/editable/__init__.py").write_text("X = 8")
    assert load(f"{copies.write_copy(stored)[str(tmp_path / 'a/b.py')]}:X") == 7


@pytest.mark.parametrize("text", ["timm:resnet18", "torchvision:MNIST", "C:data", r"C:\data", "a"])
def test_other_sources_are_no_references(text):
    assert user_code.split_reference(text) is None


def test_a_saved_experiment_finds_its_modules_from_another_folder(tmp_path, monkeypatch):
    plugin = "class Quiet:\n def after_step(self): pass"
    files = {"lab/__init__.py": "", "lab/net.py": "", "lab/data.py": "", "lab/tricks.py": plugin}
    project = write_files(tmp_path / "project", files)
    monkeypatch.chdir(project)
    layer = {"id": "mine", "op": "module", "source": "lab.net:Layer"}
    values = {"data.source": "lab.data:Rows", "plugins": ["lab.tricks"], "model.nodes": [layer]}
    save_experiment(load_experiment().with_values(values), project / "saved.toml")
    (project / "typed.toml").write_text('model.source = "lab.net:Net"')
    monkeypatch.chdir(tmp_path)
    moved = project.rename(tmp_path / "moved")
    expected = [moved / "lab" / name for name in ("data.py", "tricks.py", "net.py")]
    assert load_experiment(moved / "saved.toml").python_files() == expected
    assert load_experiment(moved / "typed.toml").python_files() == expected[-1:]


def test_a_fault_in_an_imported_file_names_that_file_and_line(tmp_path):
    write_files(tmp_path, {"net.py": "import parts", "parts.py": "\n1 / 0"})
    with pytest.raises(InputError, match=r"ZeroDivisionError at line 2 of .*parts\.py"):
        load("net.py:Net", tmp_path)


def test_models_are_listed_through_re_exports_without_running_anything(tmp_path):
    adapter = "from nets import *\nfrom torch import nn\nclass Rows(data.Dataset): pass\n1 / 0"
    nets = "class Net(nn.Module): pass\ndef small(): return Net()\ndef test(): pass"
    write_files(tmp_path, {"adapter.py": adapter, "nets.py": nets})
    assert names.models_in(tmp_path / "adapter.py") == ["Net", "small"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["/", "\\", "..", ".", "C:", "a", " ", "\0", "~"]), max_size=8))
def test_no_stored_path_leads_out_of_the_copy(pieces):
    path = "".join(pieces) + "x.py"
    try:
        place = Path(copies.write_copy({path: "X = 1"})[path])
    except InputError:
        return
    assert place.resolve().is_relative_to(copies.copy_holding(place).resolve())


@pytest.mark.parametrize("source", [b"\xef\xbb\xbfX = 1\r\n", b"# coding: latin-1\nX = '\xe9'"])
def test_stored_text_gives_the_same_bytes_again(source):
    assert copies.bytes_of(copies.text_of(source)) == source


def test_the_git_state_tells_a_clean_tree_from_a_changed_one(tmp_path):
    def git(*arguments):
        author = ("-c", "user.name=A", "-c", "user.email=a@example.org")
        return subprocess.check_output(["git", *author, *arguments], cwd=tmp_path, text=True)

    net = write_files(tmp_path, {"net.py": "X = 1"}) / "net.py"
    git("init", "-q")
    assert record.git_state([net]) is None
    git("add", "net.py")
    git("commit", "-qm", "First")
    write_files(tmp_path, {"new.py": ""})
    commit = git("rev-parse", "HEAD").strip()
    assert record.git_state([net]) == {"folder": str(tmp_path), "commit": commit, "clean": True}
    assert not record.git_state([net, tmp_path / "new.py"])["clean"]
    net.write_text("X = 2")
    assert not record.git_state([net])["clean"]
