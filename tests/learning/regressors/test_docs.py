"""docs/regressors.md against the catalogue."""

from pathlib import Path

from fitline.learning.regressors import REGRESSORS

PAGE = Path(__file__).parents[3] / "docs" / "regressors.md"


def catalogue_rows():
    for name, kind in REGRESSORS.items():
        names = (
            f"**`{each}`**" if each in kind.swept else f"`{each}`" for each in kind.model_fields
        )
        yield f"| `{name}` | {kind.summary()} | {', '.join(names)} |"


def test_the_table_lists_every_regressor_with_its_parameters():
    section = PAGE.read_text().partition("## The catalogue")[2].partition("\n## ")[0]
    assert [line for line in section.splitlines() if line.startswith("| `")] == [*catalogue_rows()]
