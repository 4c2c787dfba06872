import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from ranvier.power import read_table
from ranvier.power.reading import content

TEXT = "time,Température,price €\n2024-01-20 00:00,1.5,7\n2024-01-20 01:00,2,8\n"
TABLE = pd.DataFrame({"Température": [1.5, 2], "price €": [7, 8]}, pd.date_range("2024-01-20", periods=2, freq="h"))


def assert_is_table(table, expected=TABLE):
    assert table.to_dict() == expected.to_dict()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def workbook(sheets, far_cell=None):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if far_cell:
            sheet[far_cell] = 1
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_is_table(read(TEXT.encode(encoding)))
    assert list(read("time,price €\n2024-01-20,1\n".encode(encoding))) == ["price €"]


def test_another_encoding_by_option(read):
    assert list(read("time,Мощность\n2024-01-20,1\n".encode("cp1251"), encoding="cp1251")) == ["Мощность"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda data: zipped({"a.csv": data})])
def test_archives_whole_and_cut_short(read, pack):
    assert_is_table(read(pack(TEXT.encode())))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(pack(TEXT.encode())[:-12])


def test_the_tables_of_a_zip_are_joined(read):
    header, first, second = TEXT.splitlines(True)
    assert_is_table(read(zipped({"2.csv": header + second, "1.csv": header + first, "README.txt": "Hourly data"})))
    with pytest.raises(ValueError, match=r"2\.csv: its columns are not those of 1\.csv"):
        read(zipped({"1.csv": TEXT, "2.csv": TEXT.replace("price", "cost")}))


def test_the_kind_comes_from_the_content(tmp_path):
    (tmp_path / "load.xls").write_text(TEXT, "utf-8")
    assert_is_table(read_table(tmp_path / "load.xls"))


def test_workbook(read):
    rows = [["Report"], [], ["time", *TABLE], *TABLE.itertuples(), ["Total", 3.5, 15]]
    book = workbook({"About": [["name", "size"], ["x", 1]], "Data": rows})
    assert_is_table(read(book))
    assert list(read(book, sheet="About")) == ["name", "size"]
    with pytest.raises(ValueError, match="did you mean 'Data'"):
        read(book, sheet="data")


def test_parquet_keeps_its_zone(read):
    table = read(TABLE.tz_localize("Asia/Tokyo").to_parquet())
    assert_is_table(table, TABLE.tz_localize("Asia/Tokyo"))
    assert str(table.index.tz) == "Asia/Tokyo"
    with pytest.raises(ValueError, match="damaged"):
        read(TABLE.to_parquet()[:-20])


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(content.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="more than the limit of 1,073,741,824"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.csv": data})])
def test_a_compression_bomb_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(content, "ALWAYS_UNPACKED", 1000)
    with pytest.raises(ValueError, match="than the limit"):
        read(pack(b"0" * 3_000_000))


def test_shapes_that_would_fill_the_memory_are_refused(read):
    with pytest.raises(ValueError, match="more than the limit of 20,000"):
        read(("1," * 20_001 + "\n") * 2)
    with pytest.raises(ValueError, match="nearly all of its"):
        read("a," * 999 + "a\n" + "1," * 999 + "1\n" * 2 + "\n" * 10_000)
    with pytest.raises(ValueError, match="reaches row 1,000,000"):
        read(workbook({"Data": [["load"]]}, far_cell="ZZ1000000"))


def test_reading_imports_neither_scikit_learn_nor_matplotlib():
    code = "import sys; from ranvier.power import read_table; print({'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
