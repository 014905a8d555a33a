"""Giving columns their final names, and finding a model's columns among a table's."""

from collections import Counter
from collections.abc import Sequence

from fitline.errors import BadInput, listed, quoted, suggest
from fitline.tables.columns import Column, category_key, trim_name


def unique_names(names: Sequence[str]) -> list[str]:
    """Trimmed names, each different: an empty one is `column_3`, and a second `a` is `a_2`."""
    final = list(map(trim_name, names))
    taken, uses = set(final), Counter[str]()
    for at, name in enumerate(final):
        base = name or f"column_{at + 1}"
        uses[base] += 1
        if name and uses[base] == 1:
            continue
        final[at] = base
        while final[at] in taken:
            final[at] = f"{base}_{max(uses[base], 2)}"
            uses[base] += final[at] in taken
        taken.add(final[at])
    return final


def positions(names: Sequence[str], columns: Sequence[Column]) -> list[int]:
    """Where each column is: under its name, or the one name that differs in case or spaces."""
    found = {name: at for at, name in enumerate(names)}
    wanted = {column.name for column in columns}
    others = [name for name in names if name not in wanted]
    spare: dict[str, list[int]] = {}
    for name in others:
        spare.setdefault(category_key(name), []).append(found[name])
    for name in (column.name for column in columns if column.name not in found):
        if len(alike := spare.pop(category_key(name), [])) != 1:
            hint = suggest(name, others)
            hint = hint if hint.endswith("?") else f"Add it to {listed(names)}."
            raise BadInput("missing_column", f"The table has no column {quoted(name)}. {hint}")
        found[name] = alike[0]
    return [found[column.name] for column in columns]
