"""COMTRADE records (IEEE C37.111), as protection relays and fault recorders write them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power.reading.content import check_shape, decode, naming, read_bytes
from ranvier.power.reading.layout import distinct_names
from ranvier.storage import StrPath

_SECTION = re.compile(rb"(?i)--- *file type: *(CFG|INF|HDR|DAT)[^\r\n]{0,80}?--- *(?:\r\n?|\n)")
_CLOCK_LINE = re.compile(r"[^,]*, *(\d\d?:\d\d:\d\d?)(?:\.(\d+))? *")
_ANALOG_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
# Marks for a missing sample that the `comtrade` package takes for values.
_MORE_MARKS = {"ASCII": (99_999.0, 999_999.0), "FLOAT32": (float(np.finfo(np.float32).min),)}


def read_comtrade(path: StrPath, *, encoding: str | None = None) -> pd.DataFrame:
    """Read a relay record: a `.cfg` with its `.dat`, or a `.cff`; of 1991, 1999 or 2013; ASCII or binary.

    Returns a DataFrame indexed by seconds since the first sample. Analog channels come first, as primary values in
    the file's units (kV stays kV), with NaN for a missing sample. Status channels follow, as booleans.
    `attrs` holds "units" by channel, the line "frequency" in Hz, the "station", and the "trigger" in seconds.
    `encoding` is needed only for names that are not in UTF-8, UTF-16 or Windows-1252.

    Example:
        currents = read_comtrade("event.cfg")[["IA", "IB", "IC"]]
    """
    import comtrade

    with naming(path):
        description, samples = _parts(Path(path))
        with _mistakes("its configuration"):
            text = _essentials(decode(description, encoding))
            config = comtrade.Cfg(ignore_warnings=True)
            config.read(text)
        checked = _checked_samples(samples, config)
        record = comtrade.Comtrade(ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True)
        with _mistakes("its data"), np.errstate(all="ignore"):
            record.read(text, checked)
            analog = [_primary(*pair, config) for pair in zip(record.analog, config.analog_channels, strict=True)]
            seconds = _seconds(record.time, config)
        if not (rising := np.diff(seconds) > 0).all():
            raise ValueError(f"sample {rising.argmin() + 2} is not later than the one before it")
    names = distinct_names([*record.analog_channel_ids, *record.status_channel_ids])
    channels = [*analog, *(status != 0 for status in record.status)]
    table = pd.DataFrame(dict(zip(names, channels, strict=True)), index=pd.Index(seconds, name="seconds"))
    table.attrs = {
        "units": {name: channel.uu for name, channel in zip(names, config.analog_channels, strict=False)},
        "frequency": config.frequency,
        "station": config.station_name,
        "trigger": math.remainder(record.trigger_time, 86_400),
    }
    return table


def _parts(path: Path) -> tuple[bytes, bytes]:
    """Return a record's configuration and its samples."""
    content = read_bytes(path)
    if path.suffix.lower() == ".dat":
        return read_bytes(_beside(path, ".cfg")), content
    if path.suffix.lower() != ".cff" and not _SECTION.search(content, 0, 200):
        return content, read_bytes(_beside(path, ".dat"))
    _, *pieces = _SECTION.split(content, maxsplit=4)
    sections = {kind.upper(): body for kind, body in zip(pieces[::2], pieces[1::2], strict=True)}
    for kind in (b"CFG", b"DAT"):
        if kind not in sections:
            raise ValueError(f"it has no {kind.decode()} section")
    return sections[b"CFG"], sections[b"DAT"]


def _beside(path: Path, suffix: str) -> Path:
    """Return the record's other file. Relays write names in either letter case."""
    wanted = path.with_suffix(suffix)
    if wanted.exists():
        return wanted
    for other in path.parent.iterdir():
        if other.name.lower() == wanted.name.lower():
            return other
    raise FileNotFoundError(f"{path} is half of a COMTRADE record: there is no {wanted.name} beside it")


def _essentials(text: str) -> str:
    """Return a configuration without its dates and zones, which relays fill in carelessly and no sample needs."""
    lines = re.split(r"\r\n?|\n", text.replace("\x1a", "").strip("\r\n"))
    channels = sum(int(count.strip()[:-1]) for count in lines[1].split(",")[1:3])
    if "-" in lines[1] or channels > len(lines):
        raise ValueError(f"line 2 is {lines[1][:40]!r}, but there are {len(lines)} lines")
    rates_line = channels + 3
    dates_line = rates_line + 1 + max(1, int(lines[rates_line]))
    if dates_line == rates_line + 2 and not float(lines[rates_line + 1].split(",")[0]):
        lines[rates_line] = "0"  # one rate of 0 Hz means none: the time stamps count
    for line in (dates_line, dates_line + 1):
        clock = _CLOCK_LINE.fullmatch(lines[line])
        lines[line] = f"01/01/2000,{clock[1]}.{clock[2] or 0}" if clock else ""
    return "\n".join(lines[: dates_line + 4])


def _checked_samples(samples: bytes, config: Any) -> bytes | list[str]:
    """Compare the data's size with what the configuration promises; the parser would fill the rest with zeros."""
    expected, kind = config.sample_rates[-1][1], config.ft.upper()
    if expected < 1:
        raise ValueError("it has no samples")
    check_shape(expected, config.analog_count + config.status_count + 2)
    if kind in _ANALOG_BYTES:
        row_bytes = 8 + _ANALOG_BYTES[kind] * config.analog_count + 2 * math.ceil(config.status_count / 16)
        if len(samples) < expected * row_bytes or len(samples.rstrip(b"\x1a\r\n\0")) > expected * row_bytes:
            raise ValueError(
                f"its configuration promises {expected:,} samples in {expected * row_bytes:,} bytes, "
                f"but its data has {len(samples) // row_bytes:,} in {len(samples):,} bytes"
            )
        return samples
    if kind != "ASCII":
        raise ValueError(f"its data is of the type {config.ft[:40]!r}, not ASCII, {', '.join(_ANALOG_BYTES)}")
    rows = decode(samples, None).replace(" ", "").replace("\x1a", "").split()
    if len(rows) != expected:
        raise ValueError(f"its configuration promises {expected:,} samples, but its data has {len(rows):,}")
    fields = 2 + config.analog_count + config.status_count
    for number, row in enumerate(rows):
        if row.count(",") != fields - 1 or ",," in row or row.endswith(","):
            cells = row.split(",")
            if len(cells) < fields or any(cells[fields:]):
                raise ValueError(f"sample {number + 1} has {len(cells)} values, but the configuration has {fields}")
            rows[number] = ",".join(cells[:2] + [cell or "nan" for cell in cells[2:fields]])
    return rows


def _seconds(times: NDArray[np.float64], config: Any) -> NDArray[np.float64]:
    """Return the time from the first sample. The parser's release for Python 3.10 jumps where the rate changes."""
    rates, ends = np.transpose(config.sample_rates)
    if len(rates) == 1 or not rates.all():
        return np.asarray(times - times[0])
    steps = np.repeat(1 / rates, np.diff(ends, prepend=0).astype(int))
    return np.concatenate([[0], steps[1:].cumsum()])


def _primary(values: NDArray[np.float64], channel: Any, config: Any) -> NDArray[np.float64]:
    for mark in _MORE_MARKS.get(config.ft.upper(), ()):
        if channel.a and (mark < 0 or mark > channel.cmax or (mark == 999_999 and config.rev_year == "1991")):
            values[values == channel.a * mark + channel.b] = np.nan
    if channel.pors.upper() != "S":
        return values
    if not (channel.primary and channel.secondary):
        ratio = f"{channel.primary:g}:{channel.secondary:g}"
        raise ValueError(f"channel {channel.name!r} holds secondary values, but its ratio is {ratio}")
    return values * float(channel.primary / channel.secondary)


@contextmanager
def _mistakes(part: str) -> Iterator[None]:
    import comtrade

    try:
        yield
    except IndexError:
        raise ValueError(f"{part} ends too early, or is not COMTRADE") from None
    except (ValueError, TypeError, OverflowError, comtrade.ComtradeError) as error:
        raise ValueError(f"{part} cannot be read as COMTRADE: {error}") from error
