"""The manual's samples run, its links lead somewhere, and it names every export and error code."""

import re
import shutil

import pytest

import vorq_fast as vf
from common import ROOT, WALLET_KEY

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("fuzz/*.md")])
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if SAMPLE.search(TEXTS[page])], ids=named)
def test_the_samples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VORQ_WALLET_KEY", WALLET_KEY)
    namespace = {"__name__": "__main__"}
    for sample in SAMPLE.finditer(TEXTS[page]):
        lines_above = "\n" * TEXTS[page].count("\n", 0, sample.start(1))
        exec(compile(lines_above + sample[1], page, "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXTS[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", TEXTS[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = TEXTS[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if named(page) not in readme] == []


def test_the_api_page_names_every_export():
    words = set(re.findall(r"\w+", TEXTS[ROOT / "docs/api.md"]))
    assert set(vf.__all__) - words <= {"__version__"}


def test_the_manual_names_every_error_code():
    assert set(vf.Code) - set(re.findall(r"`(\w+)`", "".join(TEXTS.values()))) == set()
