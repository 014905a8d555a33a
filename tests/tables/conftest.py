import pytest

from fitline.tables.limits import Limits
from fitline.tables.read import ReadOptions, read_for, read_table
from fitline.tables.readers import delimited


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file with no extension, as a raw upload has none."""

    def save(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, limits=None, **options):
        return read_table(save(content), ReadOptions(**options), limits or Limits())

    return read


@pytest.fixture
def read_like(save):
    def read_like(columns, content, **options):
        return read_for(save(content), columns, ReadOptions(**options))

    return read_like


@pytest.fixture(params=["row by row", "on every core"])
def both_readers(request, monkeypatch):
    """A file's size picks the CSV reader, and both must give the same table."""
    monkeypatch.setattr(delimited, "QUICK_FROM_BYTES", 0 if "core" in request.param else 2**40)
