"""Fuzz `read_table`: python -m tests.fuzz.table_layout [SECONDS [FIRST_SEED]].

Each seed writes a known table in a random layout, which must read back right or be refused with the option that
decides. The same file, damaged at random, must give a table or a one-line `ValueError`.
"""

import csv
import gzip
import io
import random
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ranvier.power import read_table

NAMES = ["load", "Last [MW]", "Température", "P (kW)", "feeder 12", "a,b", "Wind; 100 m", "Max", "price €", "7031"]
TITLES = [
    ["Load report"],
    ["Exported", "03.02.2024 10:15"],
    ["2024-02-03"],
    ["Meter", "1234567"],
    ["From", "2024-01-01", "To", "2024-02-01"],
    ["# made by SCADA, version 2.1"],
    [],
]
FOOTERS = [["Total", "12345"], ["Source: grid operator"], ["End of report", ""], ["* provisional"], ["(40 rows)"], []]
DATES = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d-%b-%Y", "%Y/%m/%d", "%b %d, %Y", "%d.%m.%y", "%Y%m%d"]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%H:%M:%S.000"]
STARTS = {
    None: ["2023-01-20", "2023-12-30", "2024-02-27", "2024-05-03"],
    "Europe/Berlin": ["2024-03-30 22:00", "2024-10-26 22:00"],
    "America/Chicago": ["2021-03-13 22:00", "2021-11-06 22:00"],
}
DAMAGE = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b":", b"99", b" ", b"e999", b"24:00", b"\t", b"9" * 30]


def time_columns(pick, times):
    """Return the spelled columns of `times`, by name."""
    date, clock = pick(DATES), pick(CLOCKS)
    wall = times.tz_localize(None)
    style = pick(["one", "one", "two", "parts", "iso", "from-to", "range"])
    if style == "iso":
        return {"timestamp": [stamp.isoformat() for stamp in times]}
    if style == "parts":
        return {part.title(): list(getattr(wall, part)) for part in ("year", "month", "day", "hour", "minute")}
    if style == "two":
        return {"Date": wall.strftime(date), "Time": wall.strftime(clock)}
    starts, ends = (stamps.strftime(f"{date} {clock}") for stamps in (wall, (times + times.freq).tz_localize(None)))
    if style == "range":
        return {"MTU": starts + " - " + ends}
    return {"From": starts, "To": ends} if style == "from-to" else {pick(["Time", "Zeit", ""]): starts}


def written_table(seed):
    """Return a file's content, the options to read it with, and the table that it holds."""
    chance = random.Random(seed)
    pick, maybe = chance.choice, lambda share=0.25: chance.random() < share
    zone, count = pick([None, *STARTS]), pick([3, 8, 30, 30, 60, 400])
    times = pd.date_range(pick(STARTS[zone]), periods=count, freq=pick(["15min", "h", "h"]), tz=zone, unit="us")
    separator, missing = pick(",;\t|"), pick(["", "", "-", "NaN", "n/a", "#N/A"])
    marks = str.maketrans(".,", pick([".,", ".,", ",." if separator == ";" else ", ", ".'"]))
    truth, columns = {}, {} if maybe(0.15) else time_columns(pick, times)
    dated = bool(columns)
    names = NAMES if dated and "" not in columns else NAMES[:-1]
    for name in chance.sample(names, pick([1, 2, 2, 5] if dated else [2, 5])):
        scale, digits, group = pick([1, 100, 30_000]), pick([0, 1, 2, 4]), pick(["", ","])
        values = [round(chance.uniform(-0.2, 1) * scale, digits) for _ in range(count)]
        values = [value + 1 if value in (-999, -999.9, -999.99) else value for value in values]  # marks of a gap
        truth[name] = [np.nan if dated and maybe(0.05) else value for value in values]
        columns[name] = [missing if np.isnan(v) else f"{v:{group}.{digits}f}".translate(marks) for v in truth[name]]
    if maybe():
        columns["status"] = [pick(["ok", "estimated", "checked, twice"]) for _ in range(count)]
    order = list(columns)
    if maybe(0.1):
        chance.shuffle(order)
    rows = [list(row) for row in zip(*(columns[name] for name in order), strict=True)]
    if dated and maybe(0.1):
        rows.reverse()
    for extra in ([], [""] * len(order), order):
        if maybe(0.1):
            rows.insert(chance.randrange(1, len(rows)), extra)
    units = [[pick(["MW", "[kW]", "°C"]) if name in truth else "" for name in order]] if maybe(0.1) else []
    titles, footers = (chance.sample(lines, pick([0, 0, 1, 2, 3])) for lines in (TITLES, FOOTERS))
    rows = [*titles, order, *units, *rows, *footers]
    if maybe():  # a spreadsheet pads every row to the widest
        width = max(map(len, rows)) + pick([0, 2])
        rows = [row + [""] * (width - len(row)) for row in rows]
    text = io.StringIO()
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=pick(["\n", "\r\n"])).writerows(rows)
    content = text.getvalue().encode(pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return content, {"timezone": zone}, pd.DataFrame(truth, index=times if dated else None)


def damaged(content, seed):
    chance = random.Random(seed)
    content = bytearray(gzip.compress(content) if chance.random() < 0.05 else content)
    for _ in range(chance.choice([1, 1, 2, 10])):
        at = chance.randrange(min(len(content) + 1, chance.choice([100, 10**6])))
        content[at : at + chance.choice([0, 0, 1, 5, 10**6])] = chance.choice([b"", *DAMAGE])
    return bytes(content)


def check(seed, path):
    """Raise if `seed` shows a fault. Return whether the whole file was read, rather than refused as ambiguous."""
    content, options, truth = written_table(seed)
    path.write_bytes(damaged(content, seed))
    try:
        read_table(path, **options)
    except ValueError as error:
        if "\n" in str(error) or raised_elsewhere(error):
            raise
    path.write_bytes(content)
    try:
        table = read_table(path, **options)
    except ValueError as error:
        if "dayfirst=True" in str(error) or 'decimal="."' in str(error):
            return False
        raise
    assert list(table.index) == list(truth.index), "other times"
    assert set(truth) <= set(table), "other names"
    np.testing.assert_allclose(table[list(truth)].to_numpy(float), truth.to_numpy(float), err_msg="other values")
    return True


def raised_elsewhere(error):
    """Say whether a library's own message got through."""
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return "reading" not in Path(trace.tb_frame.f_code.co_filename).parts


def main(seconds=60, seed=0):
    warnings.simplefilter("error")
    outcomes, end = Counter(), time.process_time() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            try:
                outcomes["right" if check(seed, Path(folder, "table.csv")) else "ambiguous"] += 1
            except Exception as error:
                outcomes["faults"] += 1
                print(seed, type(error).__name__, " ".join(str(error).replace(folder, "").split())[:170])
            seed += 1
    print(dict(outcomes))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
