"""Numbers as they are typed on the world's keyboards."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core.errors import InputError
from workbench_core.spec.experiment.typed_numbers import read_number, read_numbers

PERSIAN = str.maketrans("0123456789.", "۰۱۲۳۴۵۶۷۸۹٫")


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("0,01", 0.01),
        ("0,001", 0.001),
        (",5", 0.5),
        ("1,5e-3", 0.0015),
        ("1234,567", 1234.567),
        ("۱۲۸", 128),
        ("٠،٥", 0.5),
        ("１２", 12),
        ("१२", 12),
        ("−0,25", -0.25),
        ("1.000", 1.0),
        ("auto", "auto"),
        ("10²", "10²"),
        ("نام۱", "نام۱"),
    ],
)
def test_what_has_one_meaning_is_read(typed, value):
    assert read_number(typed) == value and type(read_number(typed)) is type(value)


def test_a_comma_with_two_meanings_is_refused_with_both():
    with pytest.raises(InputError, match=r"Type 1250 or 1\.250"):
        read_number("1,250")


@given(st.integers(1000, 10**12))
def test_a_thousands_mark_is_never_guessed(number):
    for typed in (f"{number:,}", f"{number:,}.5", f"{number:,}".translate(PERSIAN)):
        with pytest.raises(InputError):
            read_number(typed)


@given(st.floats(0, 1, exclude_max=True))
def test_every_rate_survives_a_decimal_comma_and_persian_digits(rate):
    assert read_number(repr(rate).translate(PERSIAN)) == rate
    assert read_number(f"{rate:.6f}".replace(".", ",")) == round(rate, 6)


def test_a_list_takes_decimal_commas_only_between_semicolons():
    assert read_numbers("0.9, 0.99") == read_numbers("0,9; 0,99") == [0.9, 0.99]
    assert read_numbers("0,1,2") == read_numbers("۰، ۱، ۲") == [0, 1, 2]
    for typed in ("0,9, 0,99", "0,01"):
        with pytest.raises(InputError, match="semicolons"):
            read_numbers(typed)
