"""The options that a column's use maps to."""

from hypothesis import given, settings
from hypothesis import strategies as st

from app.state.column_uses import GUESS, LABEL, ONE_OF_THE_LABELS, USES, TableColumns
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.reading import ColumnReading

NAMES = ["Age", "a.b, c = d", "<b>", "1"]
BY_TITLE = {use.title: use for use in USES}


def edited(options, name, use, readings=()):
    values = TableColumns(NAMES, readings, options).values_for(name, use)
    changes = {key.removeprefix("data."): value for key, value in values.items()}
    return DataOptions.parse(options.to_table() | changes, "data")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(USES)), min_size=1, max_size=6))
def test_the_last_choice_holds_and_guessing_again_leaves_no_trace(choices):
    options = DataOptions()
    for name, use in choices:
        options = edited(options, name, use)
        assert TableColumns(NAMES, [], options).use_of(name) == use
    for name in NAMES:
        options = edited(options, name, GUESS)
    assert options == DataOptions()


def test_a_column_that_is_named_by_its_number_or_in_another_case_is_released():
    options = DataOptions(ignore_columns=("age", "3"), label_column="2")
    options = edited(options, "Age", BY_TITLE["Group"])
    options = edited(options, "a.b, c = d", BY_TITLE["Feature (dates)"])
    assert (options.ignore_columns, options.group_by) == (("3",), "Age")
    assert (options.label_column, options.column_types) == ("auto", {"a.b, c = d": "dates"})


def test_a_further_label_joins_the_guessed_ones_and_a_single_label_replaces_them():
    readings = [ColumnReading(name=name, role="label") for name in NAMES[:2]]
    options = edited(DataOptions(), "<b>", ONE_OF_THE_LABELS, readings)
    assert options.label_columns == tuple(NAMES[:3])
    options = edited(options, "Age", LABEL, readings)
    assert (options.label_column, options.label_columns) == ("Age", ())


def test_a_guess_is_shown_as_its_entry_of_the_list_if_it_has_one():
    readings = [
        ColumnReading(name="Age", role="feature", holds="numbers"),
        ColumnReading(name="<b>", role="split"),
        ColumnReading(name="1", role="id", holds="numbers"),
    ]
    columns = TableColumns(NAMES, readings, DataOptions())
    assert columns.use_of("Age") == BY_TITLE["Feature (numbers)"] and not columns.is_chosen("Age")
    assert columns.use_of("1") == BY_TITLE["Id"]
    assert columns.use_of("<b>").title == "Split"
