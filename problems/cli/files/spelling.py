"""How numbers, gaps and dates are spelled in the cells of a table."""

import re
import unicodedata
from collections.abc import Iterable

GAPS = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "?", "-", "--", "."})

_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}(?![.,]?\d)|\d{4}-\d\d$|\d+:\d\d")
# A number, perhaps with a currency, a unit or marks that make it unreadable.
_QUANTITY = re.compile(
    r"[-+($€£]*[.,]?\d[-\d.,' ]*([ed][-+]?\d+)?[)%]? ?([^\W\d]|[/°$€£]){0,5}", re.I
)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{groups}' ]\d{{3}})+)([{mark}]\d*)?"
        r"([ed][-+]?\d+)?",
        re.I | re.A,
    )
    for mark, groups in {".": ",", ",": "."}.items()
}
_TO_PYTHON = {
    ".": str.maketrans("dD", "ee", ",' "),
    ",": str.maketrans("dD,", "ee.", ".' "),
}


def tidy(cell: object) -> str:
    """Return a cell as text, with typographic digits, spaces and minus signs made plain."""
    return unicodedata.normalize("NFKC", str(cell)).replace("−", "-").strip()


def is_gap(text: str) -> bool:
    """Tell whether a cell marks a missing value."""
    return text.lower() in GAPS


def parse_number(text: str, decimal: str) -> float | None:
    """Return the number in a cell, or None if it holds anything else."""
    return float(text.translate(_TO_PYTHON[decimal])) if _NUMBER[decimal].fullmatch(text) else None


def is_quantity(text: str) -> bool:
    """Tell whether a cell was meant as a number, even one that cannot be read, like ``12 kg``."""
    return bool(_QUANTITY.fullmatch(text)) and not is_date(text)


def is_date(text: str) -> bool:
    """Tell whether a cell starts with a date or a time of day."""
    grouped = "," not in text and _NUMBER[","].fullmatch(text)  # 1.234.567 is no date.
    return bool(_DATE.match(text)) and not grouped


def decimal_mark(cells: Iterable[str], usual: str | None = None) -> str:
    """Return the mark under which more cells are numbers.

    Cells like ``1,234`` are numbers under both. If all are like that, ``usual`` decides.
    """
    lead, doubtful = 0, None
    for text in cells:
        with_point, with_comma = (bool(_NUMBER[mark].fullmatch(text)) for mark in ".,")
        lead += with_comma - with_point
        if with_point and with_comma and "," in text:
            doubtful = doubtful or text
    if lead or not doubtful:
        return "," if lead > 0 else "."
    if usual is None:
        raise ValueError(
            f"{doubtful!r} may have a decimal comma or a thousands separator. "
            "Say which with --decimal , or --decimal ."
        )
    return usual
