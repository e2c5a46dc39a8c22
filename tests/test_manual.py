"""The manual's snippets run, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if SNIPPET.search(text)])
def test_snippets_run(page, tmp_path, monkeypatch):
    script = tmp_path / "snippets.py"
    script.write_text("\n".join(SNIPPET.findall(PAGES[page])), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    plt.close("all")


def test_links_lead_to_files():
    links = [
        (ROOT / page).parent / target
        for page, text in PAGES.items()
        for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", text)
    ]
    assert len(links) > len(PAGES)
    assert [link for link in links if not link.exists()] == []


def test_the_api_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/scripts/api_reference.py"))["page"]
    assert PAGES[str(Path("docs/api.md"))] == page(), "Run docs/scripts/api_reference.py."
