"""The example notebook, executed on a real kernel."""

import json
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import workbench_core as tb
from tests.support.notebooks import Drawn, picture_in
from workbench_core.studies.saved.files import list_studies

ROOT = Path(__file__).parents[3]
NOTEBOOK = ROOT / "docs" / "example.ipynb"
FORK_CHILDREN = "from tests.support import fork_server; fork_server.install()"


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """A kernel of this Python. It is never forked, since Jupyter signals its process group."""
    folder = tmp_path / "jupyter" / "kernels" / "own"
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": command, "language": "python"}))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    return "own"


def test_the_notebook_is_shipped_without_outputs():
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    assert [cell["outputs"] for cell in cells if cell["cell_type"] == "code"] == [[]] * 10


@pytest.mark.slow
def test_the_notebook_runs_and_its_results_draw_themselves(kernel, tmp_path, home):
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(FORK_CHILDREN))
    updates = []

    class Client(NotebookClient):
        def process_message(self, message, *others):
            if message["msg_type"] == "update_display_data":
                updates.append(message["content"]["data"]["text/html"])
            return super().process_message(message, *others)

    Client(notebook, kernel_name=kernel, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    run, curves, verdict, evaluation, predictions, are_equal = results
    drawn = [Drawn(each["text/html"]) for each in (run, verdict, evaluation, predictions)]
    assert [len(each.pictures) for each in drawn] == [1, 1, 1, 1]
    picture_in(curves["image/png"])

    (path,) = (home / "runs").glob("*.h5")
    (study,) = list_studies()
    accuracy = tb.open_run(path).metrics["val/accuracy"]
    assert accuracy > 0.8
    assert "Shapes: finished, 48 steps." in drawn[0].text
    assert study.summary in drawn[1].text and len(study.run_files()) == 6
    assert f"accuracy {accuracy:.2%}" in drawn[2].text
    assert "Predictions for 12 samples." in drawn[3].text and "cross" in drawn[3].text
    assert are_equal["text/plain"] == "True"

    assert any('max="48"' in html for html in updates)
    assert any('max="6"' in html for html in updates)
    assert not any("<progress" in str(output.get("data")) for output in outputs)
