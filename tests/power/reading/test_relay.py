import struct

import numpy as np
import pytest

from ranvier.power import read_comtrade

RAW = [[10, 100], [20, 200], [30, 300], [40, 400]]
CODES = {"BINARY": "h", "BINARY32": "i", "FLOAT32": "f"}


def record(kind="ASCII", year="1999", raw=RAW, rates=((1000, 4),), side="P"):
    """Return the .cfg and .dat of a current (0.5 x + 1 A, ratio 400:5), a voltage (0.1 x kV) and a trip signal."""
    ratios = ["", ""] if year == "1991" else [f",400,5,{side}", ",1,1,P"]
    lines = [
        "Estação,7" + ("" if year == "1991" else f",{year}"),
        "3,2A,1D",
        f"1,Fáse A,A,,A,0.5,1,0,-32767,32767{ratios[0]}",
        f"2,V,A,,kV,0.1,0,0,-32767,32767{ratios[1]}",
        "1,trip,0" if year == "1991" else "1,trip,,,0",
        "50",
        str(len(rates) if rates[0][0] else 0),
        *(f"{rate},{last}" for rate, last in rates),
        "01/02/2020,10:00:00.000000",
        "01/02/2020,10:00:00.002000",
        kind,
        *{"1991": [], "1999": ["1"], "2013": ["1", "0,0", "0,0"]}[year],
    ]
    rows = [(number + 1, 250 * number, *values, int(number > 1)) for number, values in enumerate(raw)]
    if kind == "ASCII":
        data = "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode()
    else:
        data = b"".join(struct.pack(f"<II2{CODES[kind]}H", *row) for row in rows)
    return "\r\n".join([*lines, ""]).encode("latin-1"), data


@pytest.fixture
def relay(tmp_path):
    def write_and_read(config, data):
        (tmp_path / "event.cfg").write_bytes(config)
        (tmp_path / "EVENT.DAT").write_bytes(data)
        return read_comtrade(tmp_path / "event.cfg")

    return write_and_read


@pytest.mark.parametrize(
    ("kind", "year"),
    [
        ("ASCII", "1991"),
        ("BINARY", "1991"),
        ("ASCII", "1999"),
        ("BINARY", "1999"),
        ("BINARY32", "2013"),
        ("FLOAT32", "2013"),
    ],
)
def test_every_revision_with_latin_1_names(relay, tmp_path, kind, year):
    config, data = record(kind, year)
    table = relay(config, data)
    assert table.to_dict("list") == {
        "Fáse A": [6, 11, 16, 21],
        "V": [10, 20, 30, 40],
        "trip": [False, False, True, True],
    }
    np.testing.assert_allclose(table.index, [0, 0.001, 0.002, 0.003])
    assert table.attrs == {"units": {"Fáse A": "A", "V": "kV"}, "frequency": 50, "station": "Estação", "trigger": 0.002}
    heading = f"--- file type: DAT {kind}: {len(data)} ---\r\n".encode()
    (tmp_path / "event.cff").write_bytes(b"--- file type: CFG ---\r\n" + config + heading + data)
    assert read_comtrade(tmp_path / "event.cff").equals(table)


def test_several_sample_rates_or_none(relay):
    np.testing.assert_allclose(relay(*record(rates=[(1000, 2), (100, 4)])).index, [0, 0.001, 0.011, 0.021])
    np.testing.assert_allclose(relay(*record(rates=[(0, 4)])).index, [0, 250e-6, 500e-6, 750e-6])


def test_secondary_values_become_primary(relay):
    assert relay(*record(side="s")).iloc[0, :2].tolist() == [6 * 80, 10]


@pytest.mark.parametrize(
    ("kind", "year", "marker"),
    [
        ("ASCII", "1991", 999999),
        ("ASCII", "1999", 99999),
        ("ASCII", "2013", ""),
        ("BINARY", "1999", -(2**15)),
        ("BINARY32", "2013", -(2**31)),
        ("FLOAT32", "2013", np.finfo(np.float32).min),
    ],
)
def test_missing_samples(relay, kind, year, marker):
    table = relay(*record(kind, year, [RAW[0], [marker, 200], *RAW[2:]]))
    np.testing.assert_array_equal(table["Fáse A"], [6, np.nan, 16, 21])
    assert table["V"].notna().all()


def test_short_data_is_an_error_with_both_sizes(relay):
    with pytest.raises(ValueError, match="promises 4 samples, but its data has 3"):
        relay(*record(raw=RAW[:3]))
    with pytest.raises(ValueError, match="4 samples in 56 bytes, but its data has 3 in 42 bytes"):
        relay(*record("BINARY", raw=RAW[:3]))
    with pytest.raises(ValueError, match="more than the limit"):
        relay(*record(rates=[(1000, 10**12)]))


def test_damage_anywhere_in_the_configuration_is_a_value_error(relay):
    config, data = record()
    refused = 0
    for at in range(0, len(config), 7):
        for damaged in (config[:at], config[:at] + b"x" + config[at + 1 :], config[:at] + b"-9999999999" + config[at:]):
            try:
                assert len(relay(damaged, data)) == 4
            except ValueError:
                refused += 1
    assert refused > 30


def test_half_a_record(tmp_path):
    (tmp_path / "event.cfg").write_bytes(record()[0])
    with pytest.raises(FileNotFoundError, match=r"no event\.dat beside it"):
        read_comtrade(tmp_path / "event.cfg")
    (tmp_path / "event.cff").write_bytes(b"--- file type: CFG ---\r" + record()[0])
    with pytest.raises(ValueError, match="no DAT section"):
        read_comtrade(tmp_path / "event.cff")
