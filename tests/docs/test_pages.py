import re
import runpy

import pytest

import pixelops
from tests.docs.pages import FENCE, PAGES, ROOT, text_of


def test_the_operator_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "write_operators.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "Run `python docs/write_operators.py`."


def test_the_api_page_has_every_public_name():
    assert set(pixelops.__all__) - set(re.findall(r"`(\w+)", text_of("docs/api.md"))) == set()


def anchors(path):
    headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"\(.*\)|[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', FENCE.sub("", text_of(page))):
        name, _, anchor = target.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target
