import numpy as np
import pandas as pd
import pytest

BERLIN, CHICAGO = "Europe/Berlin", "America/Chicago"
CHANGES = [(BERLIN, "2024-03-30"), (BERLIN, "2024-10-26"), (CHICAGO, "2021-03-13"), (CHICAGO, "2021-11-06")]


def numbered(stamps, header="time"):
    """A file whose values count its rows, so that a value in another interval shows."""
    return f"{header},load\n" + "".join(f"{stamp},{row}\n" for row, stamp in enumerate(stamps))


def assert_in_place(table, times):
    assert list(table.index) == list(times)
    assert str(table.index.tz) == str(times.tz)
    assert table["load"].tolist() == list(range(len(times)))


@pytest.mark.parametrize(
    "spelling",
    ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y %H:%M", "%d-%b-%Y %H:%M", "%Y%m%d%H%M", "%Y%m%d:%H%M",
     '"%a, %B %d, %Y %H:%M"', "%Y/%m/%d %H:%M - %Y/%m/%d %H:59", '"%b %d, %Y %H:%M - %b %d, %Y %H:59"'],
)  # fmt: skip
def test_spellings(read, spelling):
    times = pd.date_range("2024-01-31 10:00", periods=30, freq="h")
    assert_in_place(read(numbered(times.strftime(spelling))), times)


@pytest.mark.parametrize(
    ("header", "spelling"),
    [("Date,Time", "%Y-%m-%d,%H:%M"), ("Year,Month,Day,Hour,Minute", "%Y,%m,%d,%H,%M"), ("Date,hhmm", "%Y%m%d,%H%M")],
)
def test_time_in_several_columns(read, header, spelling):
    times = pd.date_range("2024-01-31", periods=60, freq="30min")
    assert_in_place(read(numbered(times.strftime(spelling), header)), times)


def test_unix_time_and_serial_days(read):
    times = pd.date_range("2024-01-31", periods=30, freq="h")
    seconds = (times - pd.Timestamp(0)).total_seconds()
    assert_in_place(read(numbered(seconds.astype(int), "timestamp")), times.tz_localize("UTC"))
    assert_in_place(read(numbered(np.round(seconds / 86400 + 25569, 6), "Date")), times)


def test_day_and_month_are_not_guessed(read):
    text = numbered(["01/02/2024", "01/03/2024"])
    with pytest.raises(ValueError, match="dayfirst=True or dayfirst=False"):
        read(text)
    assert read(text, dayfirst=True).index[0] == pd.Timestamp("2024-02-01")
    assert read(text, dayfirst=False).index[0] == pd.Timestamp("2024-01-02")


def test_a_column_for_each_hour(read):
    rows = [
        ["Date", *(f"HE{hour}" for hour in range(1, 25))],
        ["2024-01-20", *range(24)],
        ["2024-01-21", *range(24, 48)],
    ]
    table = read("\n".join(",".join(map(str, row)) for row in rows))
    assert_in_place(table.rename(columns={"value": "load"}), pd.date_range("2024-01-20", periods=48, freq="h"))


@pytest.mark.parametrize("step", ["15min", "h"])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_clock_changes(read, zone, day, step):
    times = pd.date_range(f"{day} 20:00", periods=48, freq=step, tz=zone)
    assert_in_place(read(numbered(times.tz_localize(None)), timezone=zone), times)
    assert_in_place(read(numbered(times)), times)
    assert_in_place(read(numbered(times.strftime("%Y-%m-%d %H:%M,%Z"), "time,Time Zone")), times)
    assert_in_place(read(numbered(times.tz_convert("UTC")), timezone=zone), times)
    header, *rows = numbered(times.tz_localize(None)).splitlines(True)
    assert_in_place(read(header + "".join(rows[::-1]), timezone=zone), times)


def test_a_repeated_hour_without_a_zone_names_the_option(read):
    times = pd.date_range("2021-11-07", periods=6, freq="h", tz=CHICAGO)
    with pytest.raises(ValueError, match=r"2021-11-07 01:00:00 is on lines 3 and 4 .* timezone="):
        read(numbered(times.tz_localize(None)))


def test_the_skipped_hour_is_dropped_only_if_empty(read):
    text = "time,load\n2024-03-31 00:00,0\n2024-03-31 01:00,1\n2024-03-31 02:00,\n2024-03-31 03:00,2\n"
    table = read(text, timezone=BERLIN)
    assert_in_place(table, pd.date_range("2024-03-31", periods=3, freq="h", tz=BERLIN))
    assert "Dropped 1 empty row" in table.attrs["notes"][0]
    with pytest.raises(ValueError, match=r"values at 2024-03-31 02:00:00, .* skipped"):
        read(text.replace(",\n", ",9\n"), timezone=BERLIN)


@pytest.mark.parametrize("header", ["Hour Ending", "Datetime"], ids=["stated", "proved"])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_hour_ending_across_clock_changes(read, zone, day, header):
    times = pd.date_range(f"{day} 20:00", periods=12, freq="h", tz=zone)
    table = read(numbered(times.tz_localize(None) + pd.Timedelta(hours=1), header), timezone=zone)
    assert_in_place(table, times)
    assert "hour-ending" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(("header", "spelling"), [("time", "{} {:02}:00"), ("date,hour", "{},{}")])
def test_hours_from_1_to_24_end_their_intervals(read, header, spelling):
    times = pd.date_range("2024-01-20", periods=48, freq="h")
    table = read(numbered([spelling.format(time.date(), time.hour + 1) for time in times], header))
    assert_in_place(table, times)
    assert "hour-ending" in table.attrs["notes"][-1]


@pytest.mark.parametrize("separator", [" ", ","])
def test_midnight_last_in_its_date_is_the_end_of_that_day(read, separator):
    times = pd.date_range("2024-01-20", periods=48, freq="h")
    stamps = [f"{time.date()}{separator}{(time.hour + 1) % 24:02}:00" for time in times]
    assert_in_place(read(numbered(stamps, f"date{separator}time")), times)


def test_a_date_and_an_end_time(read):
    times = pd.date_range("2024-01-20", periods=30, freq="h")
    stamps = [f"{time.date()},{time + times.freq}" for time in times]
    assert_in_place(read(numbered(stamps, "Data Date,Time at End of Hour")), times)


def test_the_date_once_a_day(read):
    times = pd.date_range("2024-01-20", periods=48, freq="h")
    assert_in_place(
        read(numbered([f"{'' if time.hour else time.date()},{time:%R}" for time in times], "Day,At")), times
    )


def test_zone_labels_on_the_repeated_hour_alone(read):
    stamps = [f"2024-10-27 {clock}" for clock in ("01:00", "02:00 (CEST)", "02:00 (CET)", "03:00")]
    assert_in_place(read(numbered(stamps), timezone=BERLIN), pd.date_range(stamps[0], periods=4, freq="h", tz=BERLIN))


def test_a_marked_repeated_hour_may_come_in_any_order(read):
    rows = {"01:00": 0, "02:00 DST": 2, "02:00": 1, "03:00": 3}
    text = "Hour Ending,load\n" + "".join(f"2021-11-07 {clock},{value}\n" for clock, value in rows.items())
    assert_in_place(read(text, timezone=CHICAGO), pd.date_range("2021-11-07", periods=4, freq="h", tz=CHICAGO))


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_settlement_periods_on_short_and_long_days(read, day):
    times = pd.date_range(day, periods=150, freq="30min", tz="Europe/London")
    periods = [f"{time.date()},{(time - time.normalize()) // pd.Timedelta(minutes=30) + 1}" for time in times]
    assert_in_place(read(numbered(periods, "SettlementDate,SettlementPeriod"), timezone="Europe/London"), times)


def test_repeated_times(read):
    text = "time,load,wind\n2024-01-20 00:00,1,\n2024-01-20 01:00,2,6\n2024-01-20 00:00,1,5\n"
    table = read(text)
    assert table.to_dict("list") == {"load": [1, 2], "wind": [5, 6]}
    assert table.attrs["notes"] == ["Merged 1 repeated row."]
    with pytest.raises(ValueError, match="2024-01-20 00:00:00 is on lines 2 and 4 with different values"):
        read(text.replace("1,5", "7,5"))
    assert read(text.replace("1,5", "7,5"), keep_repeats=True)["load"].tolist() == [1, 7, 2]


def test_long_format_passes_each_series_through_the_repeated_hour(read):
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz=BERLIN)
    rows = (f"{time:%F %R},{meter},{row + int(meter)}\n" for row, time in enumerate(times) for meter in ("00", "07"))
    text = "time,meter,load\n" + "".join(rows)
    table = read(text, series="meter", timezone=BERLIN)
    assert_in_place(table[table["meter"] == "00"], times)
    assert table.loc[table["meter"] == "07", "load"].tolist() == list(range(7, 13))
    with pytest.raises(ValueError, match="series='meter'"):
        read(text, timezone=BERLIN)


def test_gaps_stay_gaps(read):
    times = pd.date_range("2024-01-20", periods=9, freq="h").delete([3, 4])
    assert_in_place(read(numbered(times)), times)
