"""Lists of tags are told from names of several words."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench_core.backend.data.formats.tag_lists import looks_like_tags, split_bracketed


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("['a b' 'c']", ["a b", "c"]),
        ("[1 20]", ["1", "20"]),
        ("[a b, c]", ["a b", "c"]),
        ("('a',)", ["a"]),
        ("{a,b}", ["a", "b"]),
        ('c("a", "b")', ["a", "b"]),
        ("[np.str_('a'), np.int64(3)]", ["a", "3"]),
        (
            "[{'id': 16, 'name': 'Animation'}, {'id': 35, 'name': 'Comedy'}]",
            ["Animation", "Comedy"],
        ),
        ("one tag", ["one tag"]),
        ("set()", []),
        ("character(0)", []),
    ],
)
def test_lists_are_read_as_their_writers_meant_them(cell, tags):
    assert split_bracketed(cell) == tags


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text("ab1 ,'\"\\[]{}|é猫", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_any_list_that_python_or_json_wrote_is_read_back(tags):
    assert split_bracketed(repr(tags)) == split_bracketed(json.dumps(tags)) == tags


@pytest.mark.parametrize(
    "values",
    [
        ["ants", "bees", "ants flower leaf", "bees flower"],
        ["16 0", "7 1 2 0", "5", "1", "0 2"],
        ["No Finding", "Mass", "Pleural Effusion|Mass"],
        ["cat, dog", "dog", "cat"],
        ["['cat']", "['cat', 'dog']"],
    ],
)
def test_lists_look_like_tags(values):
    assert looks_like_tags(values)


@pytest.mark.parametrize(
    "values",
    [
        ["cat", "dog"],
        ["Golden Retriever", "Labrador Retriever", "Retriever", "Pug"],
        ["very bad", "bad", "good", "very good"],
        ["red dress", "blue dress", "red shirt", "blue shirt"],
        ["Tomato early blight", "Potato early blight", "Tomato healthy", "Potato healthy"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen"],
        ["Transit", "Transit Timing Variations", "Eclipse Timing Variations", "Radial Velocity"],
        ["1", "2", "1,5", "2,5"],
        ["(0, 10]", "[10, 20)", "[20, 30)"],
        ["['cat']", "['dog']"],
        [],
    ],
)
def test_names_of_classes_do_not_look_like_tags(values):
    assert not looks_like_tags(values)
