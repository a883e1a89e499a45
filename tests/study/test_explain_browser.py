"""The page in a browser, opened as a file."""

from dataclasses import replace
from decimal import Decimal

import pytest

import scratchnmt
from scratchnmt.decoding.translator import Translator
from scratchnmt.study.explain import Page, explain, render
from scratchnmt.text.words import ListTokenizer
from tests.pages import LAPTOP, PHONE, cut_off, in_view
from tests.runs import trained
from tests.study.test_explain import SENTENCE, TARGET, translator_of
from tests.study.test_explain_own import Bag, TwoLayers

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- $data &amp;"


@pytest.fixture
def show(browser, tmp_path):
    """Opens an explanation. Afterwards, the page must have logged nothing and fetched nothing."""
    path, page, logged, requested = tmp_path / "page.html", browser.new_page(), [], []
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", lambda error: logged.append(str(error)))
    page.on("request", lambda request: requested.append(request.url))

    def opened(found, viewport=LAPTOP, address=""):
        path.write_text(render(found), "utf-8")
        page.set_viewport_size(viewport)
        page.goto(path.as_uri() + address)
        return page

    yield opened
    page.close()
    assert logged == [] and set(requested) <= {path.as_uri()}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def assert_figures(page, selector, expected):
    """Every digit that is shown is true."""
    shown = [Decimal(text.replace("−", "-")) for text in texts(page, selector)]
    assert shown == [Decimal(float(x)).quantize(each) for x, each in zip(expected, shown)]
    assert len(shown) == len(expected)


@pytest.mark.parametrize(
    ("form", "target"),
    [
        ("luong-options", TARGET),
        ("plain-context", TARGET),
        ("bahdanau", None),
        ("transformer", TARGET),
    ],
)
def test_every_value_is_drawn_within_a_phones_width(show, form, target):
    found = explain(translator_of(form), SENTENCE, target)
    page = show(found, PHONE)
    page.keyboard.press("End")
    values = texts(page, ".equation [data-value]")
    assert len(values) > 10 and all(values)
    assert not [word for word in ("NaN", "undefined") if word in page.inner_text("main")]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.is_visible("#map") == (form != "plain-context")
    assert page.is_visible("#check") == page.is_visible("#target") == (target is not None)
    assert page.locator("#tree .lost .node").count() == sum(len(c.pruned) for c in found.tree)


def test_choosing_a_step_shows_that_steps_values(show):
    found = explain(translator_of(), SENTENCE, TARGET)
    page, steps = show(found), len(TARGET) + 1

    def assert_at(step):
        assert page.inner_text("#position") == f"Step {step + 1} of {steps}"
        assert texts(page, "#steps [aria-pressed=true]") == [[*TARGET, "</s>"][step]]
        assert_figures(page, "[data-value=v] .figures span", found.values.steps["v"][step])
        assert_figures(page, "[data-value=alpha] .figure", found.values.source["alpha"][step])
        assert_figures(page, "[data-value=loss] .scalar", found.values.steps["loss"][[step]])
        p = found.values.vocabulary["p"][step, found.followed[step] if step < 8 else 2]
        assert_figures(page, ".card [data-value=p] .marked .figure", [p])
        assert_figures(page, "#reach-source .figure", found.reach.source[step])
        assert_figures(page, "#reach-states .figure", found.reach.states[step, : step + 2])

    assert_at(0)
    for key, step in (
        ("ArrowLeft", 0),
        ("ArrowRight", 1),
        ("End", 8),
        ("ArrowRight", 8),
        ("Home", 0),
    ):
        page.keyboard.press(key)
        assert_at(step)
    for selector, index, step in [
        ("#steps button", 4, 4),
        ("#next", 0, 5),
        ("#map tr", 3, 2),
        ("#previous", 0, 1),
        ("#losses .columns > div", 6, 6),
    ]:
        page.locator(selector).nth(index).click()
        assert_at(step)
    page.get_by_text("From the whole loss").click()
    assert_figures(page, "#reach-states .figure", found.reach.states[-1])


def test_keys_choose_a_source_piece_and_a_section(show):
    found = explain(translator_of(), SENTENCE)
    page = show(found)
    page.keyboard.press("Shift+ArrowRight")
    h_enc = found.values.pieces["h_enc"]
    assert_figures(page, "#encoder [data-value=h_enc] .figures span", h_enc[1, :4])
    assert texts(page, "#encoder [aria-pressed=true]") == [SENTENCE[1]]
    page.keyboard.press("4")
    assert 0 < page.locator("#encoder").bounding_box()["y"] < 100
    assert page.url.endswith("#step=1&piece=2&section=encoder")
    page.get_by_role("link", name="Search").click()
    assert 0 < page.locator("#beam").bounding_box()["y"] < 100


def test_the_address_leads_back_and_the_bar_leaves_the_page_where_it_is(show):
    page = show(explain(translator_of(), SENTENCE, TARGET), address="#step=4&section=decoder")
    assert page.inner_text("#position") == "Step 4 of 9"
    assert 0 < page.locator("#decoder").bounding_box()["y"] < 100
    page.evaluate("one('#sections a').focus({preventScroll: true})")
    before = page.evaluate("scrollY")
    for key in ["Tab"] * 8 + ["ArrowRight"]:
        page.keyboard.press(key)
    assert texts(page, "#steps :focus") == [TARGET[4]] and page.evaluate("scrollY") == before


def test_negative_scores_hang_below_the_line(show):
    found = explain(translator_of(), SENTENCE, TARGET)
    scores = found.values.source["scores"]
    step = next(t for t, row in enumerate(scores) if row.min() < 0)
    page = show(found, address=f"#step={step + 1}")
    assert_figures(page, "[data-value=scores] .below .figure", scores[step][scores[step] < 0])
    bar, line = (page.locator(f"[data-value=scores] {s}").first for s in (".negative", ".above"))
    assert bar.bounding_box()["y"] >= line.bounding_box()["y"] + line.bounding_box()["height"] - 0.1


def test_a_layer_and_a_head_can_be_chosen(show):
    found = explain(translator_of(kind=TwoLayers), SENTENCE)
    page = show(found)
    page.select_option("#layer", "layer 2")
    page.select_option("#head", "3")
    strongest = found.values.heads["layer_2"][2, 0].argmax()
    assert texts(page, "#map th.current, #looks .current") == [SENTENCE[strongest]] * 2
    assert page.url.endswith("#step=1&layer=3&head=3")
    page.select_option("#layer", "encoder 1")
    page.keyboard.press("Shift+ArrowRight")
    assert texts(page, "#map th.current, #map .current th") == [SENTENCE[-2], SENTENCE[1]]


def test_a_model_with_neither_attention_nor_a_state_is_drawn(show):
    page = show(explain(translator_of(kind=Bag), SENTENCE, TARGET))
    assert page.is_visible("text=No attention to show") and page.is_visible("#own .strip")


def test_the_page_works_within_a_notebooks_frame(show):
    found = explain(translator_of(), SENTENCE, TARGET)
    page = show(found)
    page.goto("about:blank")
    page.set_content(Page(found)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#next").click()
    frame.get_by_role("link", name="Search").click()
    assert frame.locator("#position").inner_text() == "Step 2 of 9"


def test_the_tree_is_joined_up_and_tells_a_whole_hypothesis(show):
    found = explain(translator_of(), SENTENCE)
    page = show(found)
    page.locator("#tree .node.chosen").last.hover()
    pieces = found.metadata.target.pieces(found.translation.ids)
    assert texts(page, "#hypothesis .piece") == [*pieces, "</s>"]
    total = page.inner_text("#log-probability")
    assert page.inner_text("#hypothesis .pieces").endswith(f"log P = {total}")
    lengths = page.locator("#tree path").evaluate_all("all => all.map(p => p.getTotalLength())")
    assert len(lengths) == page.locator("#tree .node").count() - 1 and min(lengths) > 10


def test_the_keys_move_through_the_tree_and_go_on_stepping_after_a_click(show):
    page = show(explain(translator_of(), SENTENCE, TARGET))
    page.locator("#tree button").first.click()
    page.mouse.move(0, 0)
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#position") == "Step 2 of 9"
    for _ in range(7):
        page.keyboard.press("ArrowDown")
    assert "Pruned at rank 7" in page.inner_text("#hypothesis")
    assert page.locator("#tree .current .pruned:focus").count() == 1
    assert page.locator("#tree [tabindex='0']").count() == 1


def test_markup_in_sentences_pieces_and_language_names_stays_text(show):
    translator = translator_of()
    target = ListTokenizer("char", [MARKUP, "b", "c", "d"], False)
    languages = f'">{MARKUP}', f"'>{MARKUP}"
    metadata = replace(translator.metadata, target=target, languages=languages)
    found = explain(Translator(translator.models, metadata), SENTENCE + MARKUP, MARKUP)
    page = show(found, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert texts(page, "#sentence, #target") == [SENTENCE + MARKUP, MARKUP]
    assert MARKUP in texts(page, "#tree .piece")
    assert page.title().startswith(SENTENCE + MARKUP)
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2


IN_VIEW = """() => {
  const cell = one("#map .current .strongest"), box = cell.getBoundingClientRect();
  const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
  const seen = corners.every((corner) => document.elementFromPoint(...corner) === cell);
  one("#next").click();
  return seen ? cell.cellIndex - 1 : null;
}"""


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_the_strongest_cell_of_a_long_sentence_is_in_view_at_every_step(show, viewport):
    found = explain(translator_of(), SENTENCE * 10, "abc" * 13)
    page, alpha = show(found, viewport), found.values.source["alpha"]
    assert [page.evaluate(IN_VIEW) for _ in alpha] == alpha.argmax(axis=1).tolist()
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_what_is_clicked_stays_under_the_pointer(show, viewport):
    page = show(explain(translator_of(), SENTENCE, "abc" * 13), viewport)
    place = page.locator("#next").bounding_box()
    for key in "End", "Home":  # the page scrolls to the last row of the map, and back
        page.keyboard.press(key)
        assert page.locator("#next").bounding_box() == place
    for selector in "#tree .lost .node >> nth=13", "#map tr >> nth=9":
        element = page.locator(selector)
        element.evaluate("e => e.scrollIntoView({block: 'center', inline: 'start'})")
        place = element.bounding_box()
        page.mouse.click(place["x"] + 3, place["y"] + 3)
        assert element.bounding_box() == pytest.approx(place, abs=1)
    assert page.inner_text("#position") == "Step 9 of 40"


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_no_equation_and_no_reason_is_cut_off(show, viewport):
    translator = translator_of()
    target = ListTokenizer("char", [letter * 16 for letter in "abcd"], False)  # long hypotheses
    translator = Translator(translator.models, replace(translator.metadata, target=target))
    page = show(explain(translator, SENTENCE, TARGET), viewport)
    assert {"(5)", "(8.10)", "(13)"} <= set(texts(page, ".number"))
    assert cut_off(page, ".clauses") == []
    page.add_style_tag(content="math { font-size: 1.25em }")  # in wider type, they must break
    assert cut_off(page, "#decoder .clauses") == []
    page.keyboard.press("3")
    page.locator("#tree button.pruned").last.click()
    assert "short of the cut-off" in page.inner_text("#hypothesis")
    assert cut_off(page, "#hypothesis") == [] and in_view(page, "#hypothesis p >> nth=0")


def test_of_several_sentences_the_page_follows_the_first_and_says_so(show):
    translator = scratchnmt.load(trained(preset="small"), device="cpu")
    text = "Eins zwei drei. Vier zwei eins."
    whole, first = translator.translate([text, "Eins zwei drei."], max_length=3)
    page = show(explain(translator, text, max_length=3))
    assert texts(page, "#sentence, #translation, #whole") == ["Eins zwei drei.", first, whole]
    assert page.is_visible("text=The text has 2 sentences, and the page follows the first.")
    assert "reads them as one" in explain(translator, text, "one", max_length=3).caveat
