"""The manual's pages, and the examples in them."""
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return [textwrap.dedent(text) for found, text in FENCE.findall(page.read_text()) if found == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def prose(page):
    return FENCE.sub("", page.read_text())
