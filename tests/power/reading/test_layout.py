import numpy as np
import pandas as pd
import pytest

from tests.fuzz.table_layout import check

ROWS = "2024-01-20 00:00,1.5\n2024-01-20 01:00,2\n2024-01-20 02:00,3\n"
CLEAN = "time,load\n" + ROWS
HOURS = list(pd.date_range("2024-01-20", periods=3, freq="h"))

LAYOUTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "old line ends": CLEAN.replace("\n", "\r"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Load report\nMeter,1234567\n\n" + CLEAN,
    "a date as title": "2024-02-03\nFrom,2024-01-01,To,2024-02-01\n" + CLEAN,
    "a title like data": "2024-02-03,17\n" + CLEAN,
    "no name for the time": "From,2024-01-01,To,2024-02-01\n,load\n" + ROWS,
    "a number in the title, no name for the time": "Meter,1234567\n,load\n" + ROWS,
    "units": "time,load\nUTC+1,MW\n" + ROWS,
    "unknown units": "time,load\n,m3/h\n" + ROWS,
    "footer": CLEAN + "\nTotal,6.5\nSource: grid operator\n(3 rows)\n",
    "a footer as long as the data": "Meter,1234567\n,load\n" + ROWS + "(3 rows)\nTotal,6.5\n* provisional\n",
    "total under the dates": "load,time\n1.5,2024-01-20 00:00\n2,2024-01-20 01:00\n3,2024-01-20 02:00\nTotal,6\n",
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,\n"),
    "header again": CLEAN.replace("1.5\n", "1.5\ntime,load\n"),
    "newest first": "time,load\n" + "".join(ROWS.splitlines(True)[::-1]),
    "quotes, commas in numbers": '"time";"load"\n'
    + "".join(f'"{row[:16]}";{float(row[17:])}\n' for row in ROWS.splitlines()).replace(".", ","),
    "another separator in text": "time,load,note\n" + ROWS.replace("\n", ",a;b\n"),
    "aligned with spaces": "  time              load\n" + ROWS.replace(" ", "T").replace(",", "   "),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_gives_the_clean_table(read, name):
    table = read(LAYOUTS[name])
    assert list(table.index) == HOURS
    assert table["load"].tolist() == [1.5, 2, 3]


def test_notes_say_what_was_skipped(read):
    assert read(CLEAN).attrs["notes"] == []
    notes = " ".join(read("Report\n" + CLEAN + "Total,6.5\n").attrs["notes"])
    assert "1 row above the header" in notes
    assert "'Total'" in notes


def test_an_empty_first_row_above_a_repeated_header_is_kept(read):
    assert list(read(CLEAN.replace("1.5\n", "-\ntime,load\n")).index) == HOURS


def test_tabs_between_numbers_with_spaces(read):
    assert read("P\tQ\n9\t13 214,5\n1\t4 033,25\n").to_dict("list") == {"P": [9, 1], "Q": [13214.5, 4033.25]}


def test_names(read):
    assert list(read(ROWS)) == ["column 2"]
    assert read("1,2,3\n0.99,0.98,0.97\n").to_dict("list") == {"1": [0.99], "2": [0.98], "3": [0.97]}
    assert list(read(",7031\n" + ROWS)) == ["7031"]
    assert list(read(",north,south\ntime,P,P\n" + ROWS.replace("\n", ",1\n"))) == ["north P", "south P"]


def test_a_title_does_not_make_the_stamps_hour_ending(read):
    rows = "".join(f"1,2,{hour}\n" for hour in HOURS)
    assert list(read("From,2024-01-01,To,2024-02-01\nP,Q,\n" + rows).index) == HOURS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10.148,25", "3,5"], [10148.25, 3.5]),
        (["11,047.02", "12"], [11047.02, 12]),
        (["1 234,5", "1'000"], [1234.5, 1000]),
        (["(5.5)", "7.5-", "−2"], [-5.5, -7.5, -2]),
        (["$5.50", "1e3"], [5.5, 1000]),
        (["1.5", "-", "n/a", "#DIV/0!", "inf"], [1.5, *[np.nan] * 4]),
        (["1.5", "-9999", "2"], [1.5, np.nan, 2]),
        (["-999", "-950", "2"], [-999, -950, 2]),
        (["1.5", "Bad", "2"], [1.5, np.nan, 2]),
    ],
)
def test_numbers(read, cells, values):
    rows = "".join(f"2024-01-20 0{hour}:00;{cell}\n" for hour, cell in enumerate(cells))
    np.testing.assert_array_equal(read("time;load\n" + rows)["load"], values)


def test_a_number_that_reads_two_ways_needs_the_option(read):
    text = "time;load\n2024-01-20;1.234\n2024-01-21;2.500\n"
    with pytest.raises(ValueError, match=r"line 2 has '1\.234' .* decimal="):
        read(text)
    assert read(text, decimal=",")["load"].tolist() == [1234, 2500]
    assert read(text, decimal=".")["load"].tolist() == [1.234, 2.5]


def test_a_table_without_dates_keeps_its_order(read):
    text = "Cell 7\nTime,V\n0.0,4.2\n2.5,4.1\n1.0,4.0\n"
    table = read(text)
    assert table.to_dict("list") == {"Time": [0, 2.5, 1], "V": [4.2, 4.1, 4]}
    assert "no dates" in table.attrs["notes"][-1]
    assert read(text, time="Time")["V"].to_dict() == {0: 4.2, 2.5: 4.1, 1: 4}
    assert list(read(CLEAN, time=False)) == ["time", "load"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("time,load\n", {}, "no rows"),
        ("<html><table>", {}, "web page"),
        (CLEAN.replace(",2\n", ",about 2\n"), {}, "line 3 has 'about 2' in column 'load'"),
        (CLEAN.replace(",2\n", ",2,5\n"), {}, "line 3 has 3 cells"),
        (CLEAN.replace(",2\n", ',"2\n'), {}, "quote"),
        (CLEAN.replace("01-20 00", "13-20 00"), {}, "line 2 .* not a date"),
        (CLEAN.replace("2024-01-20 01:00", ""), {}, "line 3 .* no time"),
        ("Date,load\n20240101,1\n2024010x,2\n20240103,3\n", {}, "line 3 .* not a date"),
        ("Datum;Last\n1. März 2024;1\n2. März 2024;2\n", {}, "line 2 .* not a date"),
        (CLEAN, {"time": "tiem"}, "did you mean 'time'"),
        (CLEAN, {"series": "Load"}, "did you mean 'load'"),
        (CLEAN, {"timezone": "berlin"}, "did you mean 'Europe/Berlin'"),
        (CLEAN, {"encoding": "runes"}, "not a known encoding"),
    ],
)
def test_mistakes_are_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_random_layouts(tmp_path):
    assert sum(check(seed, tmp_path / "table.csv") for seed in range(20)) > 15
