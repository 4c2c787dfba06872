import pytest

from ranvier.power import read_table


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read that."""

    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read
