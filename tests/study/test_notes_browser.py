"""The notes in a browser."""

import pytest

from scratchnmt.study.notes import catalogue
from scratchnmt.study.notes.book import book
from tests.pages import PHONE

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("notes") / "notes.html"
    path.write_text(book(catalogue.find("lstm")), "utf-8")
    page = browser.new_page(viewport=PHONE)
    page.goto(path.as_uri())
    return page


def test_links_lead_to_the_neighbours_and_to_the_other_language(page):
    for link, title in [
        ("[rel=next]", "5. Attention"),
        ("[hreflang=zh]", "5. 注意力"),
        ("[rel=next]", "7. Softmax 与交叉熵"),
        ("[hreflang=en]", "7. Softmax and cross-entropy"),
        ("[rel=prev]", "6. Dropout"),
    ]:
        page.click(f"a{link}:visible")
        assert page.inner_text("h1:visible") == title
        assert page.evaluate("scrollY") == 0
    assert page.locator("[hreflang]:visible").count() == 0


OUT_OF_REACH = """() => [...document.querySelectorAll("article[lang]")].flatMap((note) => {
  location.hash = note.id;
  const lost = [...note.querySelectorAll("math")].filter((math) => {
    const box = math.closest(".clauses, .side, table") ?? note;
    box.scrollLeft = 0;
    const left = math.getBoundingClientRect().left;
    box.scrollLeft = box.scrollWidth;
    return left < 0 && !math.closest("table") || math.getBoundingClientRect().right > innerWidth;
  });
  const wide = document.documentElement.scrollWidth > innerWidth;
  return [...lost.map((math) => math.textContent), ...(wide ? [note.id] : [])];
})"""


def test_every_equation_fits_a_phone_or_scrolls_by_itself(page):
    assert page.evaluate(OUT_OF_REACH) == []
