"""The journal, and the tables that are built from its records."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from workbench_core.spec.experiment.records import Fact, event, row
from workbench_core.store.contents import RunContents, Table
from workbench_core.store.journal import JournalWriter, read_journal


def write_journal(path, count):
    """Writes facts and rows in turn, and returns the offset at which each record ends."""
    path.unlink(missing_ok=True)
    journal = JournalWriter(path)
    ends = []
    for step in range(count):
        if step % 2:
            journal.append([row("table", step, value=np.arange(3.0) * step)])
        else:
            journal.append([Fact("fact", step)])
        ends.append(path.stat().st_size)
    journal.close()
    return ends


@given(share=st.floats(0, 0.999), flip=st.booleans())
def test_a_cut_or_damaged_journal_gives_exactly_the_records_before_the_fault(tmp_path, share, flip):
    path = tmp_path / "journal"
    ends = write_journal(path, 8)
    data = bytearray(path.read_bytes())
    fault = int(share * len(data))
    data[fault] ^= 0x10
    path.write_bytes(data if flip else data[:fault])
    records, offset = read_journal(path)
    whole = [end for end in ends if end <= fault]
    assert (len(records), offset) == (len(whole), max(whole, default=0))
    for step in range(1, len(records), 2):
        assert records[step].columns["value"].tolist() == [[0, step, 2 * step]]


def test_zeros_left_by_a_power_cut_are_not_records(tmp_path):
    write_journal(tmp_path / "journal", 2)
    with (tmp_path / "journal").open("ab") as file:
        file.write(bytes(100))
    assert len(read_journal(tmp_path / "journal")[0]) == 2


def test_rewinding_drops_later_measurements_and_keeps_events_of_any_length():
    texts = ["a", "ошибка " * 20]
    contents = RunContents([row("metrics/loss", step, value=step) for step in (1, 2, 3)])
    contents.add([event(3, "warning", text) for text in texts] + [row("late", 3, value=0)])
    contents.rewind(2)
    assert contents.tables["metrics/loss"]["value"].tolist() == [1, 2]
    assert contents.events("warning") == texts and "late" not in contents.tables


def test_a_thinned_table_stays_small_and_evenly_spaced_and_keeps_both_ends():
    table = Table()
    for step in range(1, 5001):
        table.append({"step": np.array([step]), "twice": np.array([2 * step])})
        table.thin(100)
        assert len(table) <= 100 and (table["step"][0], table["step"][-1]) == (1, step)
    assert (table["twice"] == 2 * table["step"]).all() and np.diff(table["step"]).max() < 300
