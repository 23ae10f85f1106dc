"""What a table's columns hold, and how they become a model's inputs."""

import datetime
import re
from statistics import median

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder

from tests.support.tables import inputs_of, noise, roles, shuffled_labels, write_table
from workbench_core import Experiment, InputError
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.formats.date_columns import parse_dates
from workbench_core.backend.data.formats.number_columns import parse_numbers
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.features import encoded_rows

EPOCH = datetime.datetime(1970, 1, 1)


@pytest.fixture
def column(tmp_path, dataset_of):
    """Opens a table whose first feature `c` has the given cells."""

    def column(cells, delimiter=",", **options):
        columns = {"c": cells, "v": [3, 1, 4, 1, 5, 9, 2], "label": shuffled_labels()}
        return dataset_of(write_table(tmp_path / "t.csv", columns, delimiter=delimiter), **options)

    return column


def test_words_are_one_hot_and_the_audit_names_the_tables_own_columns(tmp_path, audit_of, column):
    columns = {"age": range(20, 60), "sex": ["male", "female"], "label": shuffled_labels(40)}
    report = audit_of(write_table(tmp_path / "people.csv", columns, 40))
    assert (report.samples, report.features, report.input_shape) == (40, ["age", "sex"], (3,))
    assert report.warnings == []

    cells = ["red", "None", "green", "red", "-"]
    expected = OneHotEncoder().fit_transform(np.array(cells * 12)[:, None]).toarray()
    dataset = column(cells)
    assert dataset.store.array[:, :4].tolist() == expected.tolist()
    scaling = Preprocessing(dataset).scaling
    assert scaling.std[:4].tolist() == [1] * 4 and scaling.mean[4] == pytest.approx(3.48, abs=0.01)


def test_rare_words_share_an_input_and_gaps_have_their_own(column):
    found = inputs_of(column(["mauve", "teal", "NA", "", *["red", "blue"] * 28]))
    assert list(found) == ["c = blue", "c = red", "c = (other)", "c = (gap)", "v"]
    assert found["c = (other)"][:5] == [1, 1, 0, 0, 0] and found["c = (gap)"][:5] == [0, 0, 1, 1, 0]


def test_rows_kept_compactly_read_as_those_spelled_out(column, monkeypatch):
    cells = ["red", "", "green", "blue"]
    spelled_out = inputs_of(column(cells))
    monkeypatch.setattr(encoded_rows, "_MOST_SPELLED_OUT", 0)
    compact = column(cells)
    assert isinstance(compact.store, encoded_rows.OneHotStore)
    assert inputs_of(compact) == spelled_out
    assert compact.fingerprint != column(cells[::-1]).fingerprint


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["True", "FALSE"], [1, 0]),
        (["no", "Yes", "1"], [0, 1, 1]),
        (["N", "Y", "Y", "?"], [0, 1, 1, 1]),
        (["WAHR", "FALSCH"], [1, 0]),
        (["$1,200.50", "-$3", "($40.00)", "7"], [1200.5, -3, -40, 7]),
        (["1.200,50 €", "3,25 €"], [1200.5, 3.25]),
        (["$1,200", "$15,000"], [1200, 15000]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["45%", "7.5%"], [45, 7.5]),
        (["50 m²", "7 m²"], [50, 7]),
        (["1'200", "13 000", "−5", "٣"], [1200, 13000, -5, 3]),
        (["1,23,456", "12"], [123456, 12]),
        (["1", "unknown", "#DIV/0!", "3", "—"], [1, 2, 2, 3, 2]),
    ],
)
def test_booleans_and_quantities_are_read_as_numbers(column, cells, values):
    dataset = column(cells)
    assert inputs_of(dataset)["c"][: len(cells)] == values and dataset.warnings == []


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5), st.sampled_from(".,"))
def test_grouped_numbers_are_read_back(cents, mark):
    cells = [f"{each / 100:,.2f}" for each in cents]
    if mark == ",":
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    assert parse_numbers(pa.array(cells), mark).tolist() == [each / 100 for each in cents]


@pytest.mark.parametrize(
    ("cells", "holds", "message"),
    [
        (["twelve", *noise(1, 59)], "numbers", "such as 'twelve' .*line 2.* as gaps"),
        (["inf", *noise(1, 59)], "numbers", "such as 'inf'"),
        ([each if each > 0.3 else "not taken" for each in noise(1)], "numbers", "'not taken'"),
        (["-999", "4", "7"], "numbers", "holds -999"),
        (["0", "1", "2", "3+"], "words", "mixed with cells such as '3\\+'"),
        (["5 kg", "300 g", "7 kg"], "words", "mixed with cells such as '300 g'"),
        (["1.2k", "950", "12"], "words", "mixed with cells such as '1.2k'"),
        (["Male", "male", "female"], "words", "'Male' and 'male' are separate"),
        (["2020-02-30", *["2020-01-01", "2021-01-01"] * 30], "dates", "'2020-02-30'"),
    ],
)
def test_a_doubtful_column_is_warned_of_until_its_type_is_set(column, cells, holds, message):
    dataset = column(cells)
    (warning,) = dataset.warnings
    assert dataset.listing.columns[0].holds == holds and re.search(message, warning)
    confirmed = column(cells, column_types={"c": holds})
    assert confirmed.warnings == [] and confirmed.fingerprint == dataset.fingerprint


def test_a_lone_comma_between_commas_groups_thousands_with_a_warning(column):
    dataset = column(["45,500", "900"])
    assert inputs_of(dataset)["c"][:2] == [45500, 900] and "data.decimal" in dataset.warnings[0]
    assert inputs_of(column(["45,500", "900"], decimal=","))["c"][:2] == [45.5, 900]


@pytest.mark.parametrize(
    "cells", [["1st", "2nd", "3rd", "Crew"], ["10-19", "20-29"], ["f", "n", "y"], ["Aa", "AA"]]
)
def test_ordinary_categories_draw_no_warning(column, cells):
    dataset = column(cells)
    assert dataset.shape == (len(cells) + 1,) and dataset.warnings == []


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ([""], "it is empty"),
        (["Anvers"], "the same in every row"),
        ([f"Braund, Mr. Owen {n}" for n in range(60)], "names or free text"),
        ([f"PC {n}" if n % 5 < 2 else 3000 + 7 * n for n in range(58)], "names or free text"),
    ],
)
def test_a_column_that_can_teach_nothing_is_kept_out_and_said(column, cells, note):
    dataset = column(cells)
    assert dataset.inputs.columns == ["v"] and dataset.warnings == []
    assert dataset.listing.columns[0].role == "ignored" and note in dataset.listing.columns[0].note


def test_column_types_make_words_of_numbers_and_refuse_what_cannot_be(column):
    assert list(inputs_of(column(["1", "2.0", "2"], column_types={"c": "words"})))[:2] == [
        "c = 1",
        "c = 2",
    ]
    days = inputs_of(column(["20200101", "20200103"], column_types={"c": "dates"}))["c: days"]
    assert days[:2] == [-1, 1]
    with pytest.raises(InputError, match="holds dates, but none of its cells does"):
        column(["red", "blue"], column_types={"c": "dates"})
    with pytest.raises(InputError, match="no column 'cc'"):
        column(["red"], column_types={"cc": "words"})
    with pytest.raises(InputError, match="Use one of: numbers, words"):
        column(["red"], column_types={"c": "text"})


@given(
    st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(
        [
            *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S+02:00", "%d.%m.%Y %H:%M:%S"),
            *("%m/%d/%y", "%m/%d/%Y %I:%M %p", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%Y-%m"),
        ]
    ),
)
def test_dates_are_read_as_strptime_reads_them(moment, form):
    cell = moment.strftime(form)
    expected = (datetime.datetime.strptime(cell, form) - EPOCH) / datetime.timedelta(days=1)
    found = parse_dates(pa.array([cell]), day_first=form.startswith("%d"))
    assert found.tolist() == pytest.approx([expected], abs=1e-8)


def test_the_order_of_day_and_month_is_never_guessed_silently(column):
    def days_apart(dataset):
        days = inputs_of(dataset)["c: days"]
        return days[1] - days[0]

    doubtful = ["01/02/2021", "01/03/2021"]
    guessed, told = column(doubtful), column(doubtful, date_order="day_first")
    assert days_apart(guessed) == 1 and "data.date_order" in guessed.warnings[0]
    assert days_apart(told) == 28 and told.warnings == []
    shown = column([*doubtful, "25/03/2021"])
    assert days_apart(shown) == 28 and shown.warnings == []


def test_dates_give_the_cycles_that_they_go_round(column):
    start = datetime.datetime(2021, 3, 1)
    found = inputs_of(column([start + datetime.timedelta(hours=6 * n) for n in range(60)]))
    assert [name for name in found if ": sine" in name] == ["c: sine of day", "c: sine of week"]
    assert found["c: sine of day"][:4] == [0, 1, 0, -1]


@pytest.mark.parametrize("options", [{"validation": 0.4}, {"folds": 3, "fold": 2}])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_gaps_and_words_are_learned_from_the_training_rows_of_all_sources(tmp_path, options, task):
    sizes = [None if n % 5 == 0 else n * n + 0.5 for n in range(80)]
    towns = [f"town {n // 2}x" if n < 30 else "city" for n in range(80)]
    labels = [0, 1, 1, 0, 1, 0, 0] * 12
    first = {"size": sizes[:40], "town": towns[:40], "label": labels[:40]}
    commas = [str(size or "NA").replace(".", ",") for size in sizes[40:]]
    second = {"label": labels[40:], "town": towns[40:], "size": commas}
    sources = [
        str(write_table(tmp_path / "first.csv", first, 40)),
        str(write_table(tmp_path / "second.csv", second, 40, delimiter=";")),
    ]
    data = Experiment.from_table({"data": {"source": sources, **options}}).data
    dataset = open_dataset(data, 0, task)
    fill = median(sizes[row] for row in dataset.train if sizes[row])
    assert fill != median(filter(None, sizes)) and not dataset.listing.problems
    assert inputs_of(dataset)["size"] == [size or fill for size in sizes]
    seen = [towns[row] for row in dataset.train]
    assert dataset.inputs.encodings[1].words == sorted({t for t in seen if seen.count(t) > 1})


def test_a_fifth_of_a_column_may_be_missing_and_a_counting_feature_stays(tmp_path, dataset_of):
    columns = {"u": range(100), "v": [n if n % 5 else "" for n in range(100)], "label": [0, 1]}
    dataset = dataset_of(write_table(tmp_path / "t.csv", columns, 100))
    assert len(dataset.store) == 100 and dataset.warnings == dataset.listing.problems == []
    assert roles(dataset) == {"u": "feature", "v": "feature", "label": "label"}
    assert dataset.listing.columns[1].note == "20 gaps filled with 50"
