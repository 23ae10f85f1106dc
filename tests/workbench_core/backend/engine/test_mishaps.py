"""A last update that diverges, and a run file that is renamed while it is being written."""

import h5py
import pytest

from tests.support.runs import assert_same_run
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.predict import predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.store.follower import Follower
from workbench_core.store.hdf5_values import write_array
from workbench_core.studies.evaluation.wording import score_notes

ONE_RUINOUS_STEP = {"model.source": "mlp", "train.optimizer": "sgd", "train.steps": 1}
ONE_RUINOUS_STEP["train.lr"] = 1e30


def evaluated(trained):
    return evaluate(trained, dataset_of(trained.experiment), "val", ignore_progress)


def test_a_run_whose_last_update_diverges_fails_and_says_so(small, small_data, tmp_path):
    path = tmp_path / "run.h5"
    with pytest.raises(RunFailed, match=r"stopped being finite at step 1.*Lower train\.lr"):
        Session(path).start(small.with_values(ONE_RUINOUS_STEP))
    assert open_run(path).status == "failed"

    trained, warnings = TrainedModel.load(path), []
    said = "This run has failed, and its weights are the ones that it started from."
    assert score_notes(evaluated(trained))[0].startswith(said)
    next(predict(trained, [small_data], [], ignore_progress, warnings))
    assert warnings[0].startswith(said)


def test_it_fails_without_a_validation_split_too(fit, tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("u,v,label\n" + "".join(f"{n % 7},{n % 5},c{n % 2}\n" for n in range(40)))
    with pytest.raises(RunFailed, match="stopped being finite"):
        fit(ONE_RUINOUS_STEP | {"data.source": table, "data.validation": 0})


def test_ruined_weights_that_an_earlier_release_called_finished_give_no_answers(fit, small_data):
    run = fit({"model.source": "mlp", "train.steps": 1})
    weights = run.weights()
    with h5py.File(run.path, "r+") as file:
        for key, values in weights.items():
            del file["weights"][key]
            write_array(file["weights"], key, values * 1e30)
    trained = TrainedModel.load(run.path)
    with pytest.raises(InputError, match="not finite"):
        evaluated(trained)
    with pytest.raises(InputError, match="not finite"):
        next(predict(trained, [small_data], [], ignore_progress))


def test_a_run_whose_file_is_renamed_ends_whole_and_names_where_it_is(small, fit, tmp_path):
    path, renamed = tmp_path / "run.h5", tmp_path / "renamed.h5"
    viewer = Follower(path)

    def rename_once(records):
        if not renamed.exists():
            viewer.poll()
            path.rename(renamed)
        viewer.poll()

    assert Session(path, watch=rename_once).start(small) == "finished"
    run = open_run(path)
    assert_same_run(run, fit())
    assert f"The result is in {path}" in run.warnings[0]


def test_a_run_that_is_moved_with_its_folder_resumes_by_its_new_name(small, fit, tmp_path):
    path, renamed = tmp_path / "run.h5", tmp_path / "renamed.h5"

    def rename_once(records):
        if not renamed.exists():
            path.rename(renamed)
            path.with_suffix(".h5.live").rename(renamed.with_suffix(".h5.live"))

    with pytest.raises(RunFailed, match="resume it by its new name"):
        Session(path, watch=rename_once).start(small)
    Session(renamed).resume()
    assert_same_run(open_run(renamed), fit())
