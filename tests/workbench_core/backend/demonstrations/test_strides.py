"""The demonstrations of views and copies, against NumPy's views and copies."""

import numpy as np
import pytest

from workbench_core.backend.demonstrations import strides, views
from workbench_core.lessons.views.strides import layouts_in

IN_NUMPY = {
    "view": lambda x: x.reshape(2, 6),
    "transpose": lambda x: x.T,
    "Slicing": lambda x: x[1:, ::2],
    "Writing to a view": lambda x: x[1:, ::2],
    "clone": lambda x: x[1:, ::2].copy(),
    "contiguous": lambda x: np.ascontiguousarray(x.T),
    "reshape": lambda x: x.T.reshape(12),
}


@pytest.fixture(scope="module")
def shown():
    return strides.demonstrate(0)


@pytest.mark.parametrize("title", IN_NUMPY)
def test_a_page_has_numpys_numbers_strides_and_sharing(shown, title):
    frame = next(frame for frame in shown.frames if frame.title == title)
    x = np.arange(12).reshape(3, 4)
    y = IN_NUMPY[title](x)
    if "99" in frame.code:
        y[0, 1] = 99
    layout = layouts_in(frame.values)[-1]
    assert layout.strides == tuple(stride // y.itemsize for stride in y.strides)
    assert (layout.own_memory is None) == np.shares_memory(x, y)
    numbers = np.array(layout.own_memory or frame.values["memory"])[layout.places]
    assert np.array_equal(numbers.reshape(layout.shape), y)
    assert frame.values["memory"] == x.flatten().tolist()


def test_view_refuses_what_reshape_copies(shown):
    assert shown.frames[-2].output.startswith("RuntimeError: view size is not compatible")
    assert shown.figures == (12 * 8, 2 * 12 * 8)


@pytest.mark.parametrize(
    ("loop", "operation", "ending"),
    [
        (0.019, 0.027, "19 ms, and the operation 27 ms."),
        (0.027, 0.019, "27 ms, and the operation 19 ms."),
        (0.12, 0.000004, "120 ms, and the operation 0.004 ms: 30,000 times as fast."),
    ],
)
def test_only_a_clear_gain_is_given_as_a_ratio(loop, operation, ending):
    assert views.describe_times(loop, operation).endswith(ending)
