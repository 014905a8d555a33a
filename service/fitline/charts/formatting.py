"""Numbers and users' text as they appear in a picture."""

import math
import unicodedata

_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_MAX_NAME_LENGTH = 60


def figure(value: float | None, digits: int = 3) -> str:
    """A number to a few digits, with its thousands marked."""
    if value is None:
        return "undefined"
    if not 1e-4 <= abs(value) < 1e16:
        return f"{value + 0.0:.{digits}g}".replace("-", "−")
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{',' if abs(value) >= 1e4 else ''}.{decimals}f}".replace("-", "−")
    return text.rstrip("0").rstrip(".") if decimals else text


def tick(value: float, largest: float) -> str:
    """A round number on an axis that reaches `largest`, as briefly as it can be read."""
    if value and 1e4 <= largest < 1e15:
        size, unit = next(each for each in _UNITS if largest >= each[0])
        return figure(value / size, 14) + unit
    return figure(value, 14)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line, without the control characters that XML forbids or that reorder text."""
    return "".join(" " if unicodedata.category(each)[0] in "CZ" else each for each in text)


def shortened(text: str, limit: int = _MAX_NAME_LENGTH) -> str:
    """Cut from the middle, since long names often differ only at their ends."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"
