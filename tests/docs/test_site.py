"""The site's navigation lists every page. `make docs` checks the links within the pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_navigation_lists_every_page_once():
    navigation = re.search(r"(?ms)^nav = \[$.*?^\]$", (ROOT / "zensical.toml").read_text())[0]
    listed = re.findall(r'"(docs/\S+\.md)"', navigation)
    assert sorted(listed) == sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
