"""Every relative link in the Markdown pages leads to a file, and to a heading in it if it names one."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them: in lower case, without punctuation, and numbered if a heading repeats."""
    found, seen, parsed = set(), Counter(), tokens(page)
    for index, token in enumerate(parsed):
        if token.type == "heading_open":
            text = "".join(child.content for child in parsed[index + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def links(page):
    children = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in children)
    return [target for target in targets if target and not urlsplit(target).scheme]


def file_of(page, link):
    path = unquote(urlsplit(link).path)
    return (page.parent / path).resolve() if path else page


def broken_links(page):
    def resolves(link):
        file, anchor = file_of(page, link), urlsplit(link).fragment
        return file.exists() and (not anchor or anchor in anchors(file))

    return [link for link in links(page) if not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`: c\n\n[1](#a-b-c) [2](#gone) ![3](gone.png)\n\n```\n# gone\n[4](code.md)\n```\n")
    assert broken_links(page) == ["#gone", "gone.png"]


def test_the_readme_lists_every_page():
    readme = ROOT / "README.md"
    listed = {file_of(readme, link) for link in links(readme)}
    assert [page for page in ROOT.glob("docs/**/*.md") if page.resolve() not in listed] == []
