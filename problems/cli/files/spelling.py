"""How numbers, gaps and dates are spelled in the cells of a table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest

GAPS = frozenset(
    {"", "nan", "-nan", "na", "<na>", "n/a", "#n/a", "null", "none", "?", "-", "--", "."}
)
UNCALCULATED = "#UNCALCULATED!"  # Stands for a spreadsheet's formula that has no stored value.

_DATE = re.compile(
    r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}(?![.,]?\d)|\d{4}-\d\d$|\d+:\d\d"
    r"|(\d\d? [A-Z][a-z]+|[A-Z][a-z]+ \d\d?),? \d{4}"
)
# A number, perhaps with a currency, a unit or marks that make it unreadable; or a formula's error.
_QUANTITY = re.compile(
    r"[-+($€£]*[.,]?\d[-\d.,' ]*([ed][-+]?\d+)?[)%]? ?([^\W\d]|[/°$€£]){0,5}|-?inf|#[\w/]+[!?]",
    re.I,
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
    """Return a cell as text, with typographic digits, spaces and signs made plain."""
    return unicodedata.normalize("NFKC", str(cell)).replace("−", "-").replace("’", "'").strip()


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


def decimal_mark(rows: Iterable[Sequence[str]], semicolons: bool = False) -> str:
    """Return the mark under which more cells are numbers.

    ``1,234`` and ``1.234`` are numbers under both. If all cells are like that, the file's usual
    mark is taken: a comma between semicolons, and else a point. The other mark is refused. So is
    the decimal mark in a column that has only such cells beside numbers like ``826``.
    """
    lead, twofold, mixed = 0, set(), set()
    for column in zip_longest(*rows, fillvalue=""):
        cells = [tidy(cell) for cell in column]
        point, comma = ({cell for cell in cells if _NUMBER[mark].fullmatch(cell)} for mark in ".,")
        lead += len(comma) - len(point)
        marked = {cell for cell in point & comma if "," in cell or "." in cell}
        twofold |= marked
        if point == comma and any(re.fullmatch(r"-?\d{2,3}", cell) for cell in cells):
            mixed |= marked
    mark = "," if lead > 0 or (semicolons and not lead) else "."
    doubtful = [cell for cell in mixed if mark in cell]
    if doubtful := doubtful + [cell for cell in twofold if mark not in cell and not lead]:
        raise ValueError(
            f"{min(doubtful)!r} may have a decimal mark or a thousands separator. "
            "Name the decimal mark with --decimal , or --decimal ."
        )
    return mark
