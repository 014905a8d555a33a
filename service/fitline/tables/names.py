"""Giving columns their final names, and finding a model's columns among a table's."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fitline.errors import BadInput, listed, quoted, suggest
from fitline.tables.columns import category_key, trim_name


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


def positions(names: Sequence[str], wanted: Sequence[str], where: str = "The table") -> list[int]:
    """Where each wanted name is: as it is, or as the one name that differs in case or spaces."""
    if names == wanted:
        return list(range(len(names)))
    exact, indices = set(wanted), defaultdict(list)
    for index, name in enumerate(names):
        indices[name if name in exact else (category_key(name),)].append(index)
    found = []
    for name in wanted:
        matches = indices[name] or indices.pop((category_key(name),), [])
        if not matches:
            hint = suggest(name, (each for each in names if each not in exact))
            hint = hint if hint.endswith("?") else f"It has {listed(names) or 'none'}."
            detail = (
                f"{where} has no column {quoted(name)}. {hint} An unknown value is null, or empty."
            )
            raise BadInput("missing_column", detail)
        if len(matches) > 1:
            raise BadInput("duplicate_column", f"{where} has {quoted(name)} twice. Send it once.")
        found.append(matches[0])
    return found


def kept_positions(names: Sequence[str], keep: Sequence[str]) -> list[int]:
    """Where each name to keep is, whatever its case or spaces. `*` is all the other columns."""
    indices = {category_key(name): at for at, name in enumerate(names)}
    indices |= {name: at for at, name in enumerate(names)}
    found: list[int] = []
    for name in dict.fromkeys(keep):
        if name == "*":
            found += range(len(names))
        elif (at := indices.get(name, indices.get(category_key(name)))) is not None:
            found.append(at)
        else:
            detail = f"keep: the table has no column {quoted(name)}. {suggest(name, names)}"
            raise BadInput("unknown_column", detail)
    return list(dict.fromkeys(found))
