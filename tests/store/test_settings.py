import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fitline.cli import app
from fitline.settings import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FITLINE_DATABASE_URL", "mysql://me:secret@localhost/db"),
        ("FITLINE_STORAGE_URL", "ftp://me:secret@localhost/files"),
        ("FITLINE_MAX_UPLOAD_BYTES", "plenty"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(tmp_path, name, value):
    result = CliRunner().invoke(app, ["migrate"], env={"FITLINE_HOME": str(tmp_path), name: value})
    assert result.exit_code == 1
    assert name in result.output and value not in result.output


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert {name.lower() for name in re.findall(r"FITLINE_(\w+)", manual)} == set(
        Settings.model_fields
    )
