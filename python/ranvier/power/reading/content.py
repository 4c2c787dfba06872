"""A file's bytes: unpacked, within limits, and decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from charset_normalizer import from_bytes

from ranvier.storage import StrPath

MAX_BYTES = 2**30
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_ARCHIVE_FILES = 10_000
# Tables of measurements shrink some 3 to 30 times; small archives may unpack to ALWAYS_UNPACKED whatever their ratio.
MAX_COMPRESSION_RATIO = 200
ALWAYS_UNPACKED = 2**27

ZIP = b"PK\x03\x04"
_STREAMS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xls", ".xlsx", ".xlsm", ".parquet", ""}
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the file's name before the message of any `ValueError`."""
    try:
        yield
    except ValueError as error:
        if type(error).__str__ is not ValueError.__str__:
            raise ValueError(f"{path}: {error}") from error
        error.args = (f"{path}: {error}",)
        raise


def read_bytes(path: StrPath) -> bytes:
    """Return the content of a file of at most `MAX_BYTES`."""
    with open(path, "rb") as file:
        if file.seekable() and file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise ValueError(f"it has {file.tell():,} bytes, more than the limit of {MAX_BYTES:,}")
        if file.seekable():
            file.seek(0)
        return _read_up_to(file, MAX_BYTES)


def unpack(content: bytes) -> dict[str, bytes]:
    """Return the tables in a zip, gzip, bzip2 or xz archive by name. Anything else is one table, named ""."""
    if content.startswith(ZIP):
        members = zip_members(content)
        if "[Content_Types].xml" in members or "mimetype" in members:
            return {"": content}
        tables = {name: members[name] for name in sorted(members) if _is_table_name(PurePosixPath(name))}
        if not tables:
            raise ValueError("the archive holds no CSV, Excel or Parquet file")
        return {name: table for name, table in tables.items() if not name.lower().endswith(".txt")} or tables
    for signature, open_stream in _STREAMS.items():
        if content.startswith(signature):
            with _archive_errors(), open_stream(io.BytesIO(content)) as stream:  # type: ignore[operator]
                return {"": _read_up_to(stream, _unpacked_limit(content))}
    return {"": content}


def zip_members(content: bytes) -> dict[str, bytes]:
    """Return every file of a zip archive, unless together they are beyond the limits."""
    with _archive_errors(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        if len(entries) > MAX_ARCHIVE_FILES:
            raise ValueError(f"the archive holds {len(entries):,} files, more than the limit of {MAX_ARCHIVE_FILES:,}")
        size, limit = sum(entry.file_size for entry in entries), _unpacked_limit(content)
        if size > limit:
            raise ValueError(f"it unpacks to {size:,} bytes, more than the limit of {limit:,}")
        members = {}
        for entry in entries:
            with archive.open(entry) as member:
                members[entry.filename] = _read_up_to(member, entry.file_size)
        return members


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text of `content`, which is UTF-8, UTF-16 or Windows-1252 unless `encoding` says otherwise."""
    try:
        encodings = [codecs.lookup(encoding).name] if encoding else ["utf_8", "utf_16", "cp1252"]
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not a known encoding") from None
    # Tables are mostly digits and punctuation, which the default threshold takes for a sign of garbled prose.
    matches = from_bytes(content, cp_isolation=encodings, threshold=10.0)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)  # nearly any bytes fit cp1252
    if match is None:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ValueError(f'it is not text in {tried}; if it is text, give its encoding, such as encoding="cp1251"')
    return str(match)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table beyond the limits, before memory is set aside for it."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"it has {rows:,} rows of {columns:,} columns, more than the limit of {MAX_CELLS:,} cells")


def _is_table_name(name: PurePosixPath) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in name.parts)
    return name.suffix.lower() in _TABLE_SUFFIXES and not hidden and name.stem.lower() not in ("readme", "license")


def _unpacked_limit(content: bytes) -> int:
    return min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_COMPRESSION_RATIO * len(content)))


def _read_up_to(stream: IO[bytes], limit: int) -> bytes:
    gathered = io.BytesIO()
    while chunk := stream.read(2**20):
        gathered.write(chunk)
        if gathered.tell() > limit:
            raise ValueError(f"its content is larger than the limit of {limit:,} bytes")
    return gathered.getvalue()


@contextmanager
def _archive_errors() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"the archive cannot be unpacked: {error}") from error
