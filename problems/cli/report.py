"""The HTML report: one file, with its pictures inside and no script."""

from base64 import b64encode
from html import escape
from importlib.metadata import version
from importlib.resources import files
from string import Template

import pandas as pd

from .outcome import HALF, Outcome, Picture, format_number

_MAX_ROWS, _MAX_COLUMNS = 60, 16


def report_page(outcome: Outcome, images: dict[str, bytes], input_names: list[str]) -> str:
    """Fill in ``report.html``. Every piece of text is escaped here."""
    figures = (
        f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>"
        for name, value in outcome.all_figures.items()
    )
    remarks = [f'<li class="warning">{escape(text)}</li>' for text in outcome.warnings]
    remarks += [f"<li>{escape(outcome.verdict)}</li>"] * bool(outcome.verdict)
    remarks += [f"<li>{escape(text)}</li>" for text in outcome.notes]
    sections = [_section(name, _table(table)) for name, table in outcome.tables.items()]
    if outcome.details:
        sections.insert(1, _section("The model", f"<pre>{escape(outcome.details)}</pre>"))
    template = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.substitute(
        title=escape(outcome.title),
        inputs=escape(", ".join(input_names) or "built-in data"),
        headline=escape(outcome.headline),
        figures="".join(figures),
        remarks="".join(remarks),
        pictures="\n".join(_picture(picture, images[picture.name]) for picture in outcome.pictures),
        sections="\n".join(sections),
        model="" if outcome.model is None else escape(repr(outcome.model)),
        version=version("proxfuse"),
    )


def _section(title: str, content: str) -> str:
    return f'<section><h2>{escape(title)}</h2><div class="card">{content}</div></section>'


def _table(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(
            index=False,
            border=0,
            escape=True,
            na_rep="",
            max_rows=_MAX_ROWS,
            max_cols=_MAX_COLUMNS,
            float_format=format_number,
        )


def _picture(picture: Picture, image: bytes) -> str:
    caption = escape(picture.caption)
    return (
        f'<figure class="card {"half" if picture.size == HALF else "wide"}">'
        f'<img id="{picture.name}" alt="{caption}" '
        f'src="data:image/png;base64,{b64encode(image).decode()}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
