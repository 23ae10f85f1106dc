"""The short names of a sweep's runs."""

from hypothesis import given
from hypothesis import strategies as st

from workbench_core.client.run_names import short_names

KEYS = st.sampled_from(["train.lr", "tricks.lr", "seed", "data.source"])
SETTINGS = st.lists(st.builds("{}={}".format, KEYS, st.sampled_from(["1", "[1, 2]", "(a)"])))
NAMES = st.builds(
    lambda stem, each: f"{stem} ({', '.join(each)})", st.text("A (", max_size=2), SETTINGS
)


def test_only_what_differs_is_kept():
    names = [f"Net (train.lr={rate}, tricks.mixup.alpha=[1, 2]), 3 seeds" for rate in (0.1, 1)]
    assert short_names(names) == ["lr=0.1, 3 seeds", "lr=1, 3 seeds"]
    assert short_names([names[0], "Mine (best)"]) == [
        "Net (lr=0.1, mixup.alpha=[1, 2]), 3 seeds",
        "Mine (best)",
    ]


@given(st.lists(NAMES | st.text("a(=) ", min_size=1), unique=True, max_size=6))
def test_different_names_stay_different_and_grow_no_longer(names):
    shortened = short_names(names)
    assert len(set(shortened)) == len(names)
    assert all(0 < len(short) <= len(name) for short, name in zip(shortened, names, strict=True))
