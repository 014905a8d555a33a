import pytest

from fitline.tables.limits import Limits
from fitline.tables.read import ReadOptions, read_for, read_table
from fitline.tables.readers import csv_file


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


@pytest.fixture(params=["as it is", "rewritten"])
def rewritten_or_not(request, monkeypatch):
    """Rewriting a file as standard CSV must not change its table."""
    if request.param == "rewritten":
        monkeypatch.setattr(csv_file, "_is_misread", lambda *_: True)
