"""docs/regressors.md and docs/objectives.md against the catalogue."""

from pathlib import Path

from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import ALL_OBJECTIVES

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


def test_the_objectives_page_lists_the_regressors_that_take_them():
    def line(label, takes):
        names = ", ".join(f"`{name}`" for name in sorted(REGRESSORS) if takes(REGRESSORS[name]))
        return f"| {label} | {names} |"

    lines = PAGE.with_name("objectives.md").read_text().splitlines()
    assert line("Every objective", lambda kind: kind.objectives == ALL_OBJECTIVES) in lines
    assert line("`monotone`", lambda kind: kind.takes_monotone) in lines
