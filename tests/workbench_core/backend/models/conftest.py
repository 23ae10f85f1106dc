"""Fixtures for the tests of models."""

import pytest

from tests.support.graphs import MODELS
from tests.support.written_models import WRITTEN_MODELS
from workbench_core.backend.models.factory import make_model
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.user_code import trust


@pytest.fixture
def build():
    """Builds the model that a `[model]` table states, and returns the `BuiltModel`."""

    def build(table, shape=(3, 64, 64), classes=10, **options):
        return make_model(ModelSpec.parse(table, "model"), shape, classes, seed=0, **options)

    return build


@pytest.fixture
def user_file(tmp_path):
    """A trusted Python file with a few models."""
    file = tmp_path / "models.py"
    file.write_text(MODELS)
    trust([file])
    return file


@pytest.fixture
def written(tmp_path):
    """A trusted Python file with models as people write them."""
    file = tmp_path / "written.py"
    file.write_text(WRITTEN_MODELS)
    trust([file])
    return file


@pytest.fixture
def net(written):
    """The `[model]` table of a classifier of 28x28 images whose forward returns that expression."""

    def net(returns, outputs=10, **options):
        arguments = {"returns": returns, "outputs": outputs}
        return {"source": f"{written}:Net", "arguments": arguments, **options}

    return net
