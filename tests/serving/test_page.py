"""The server's page in a browser, at a phone's width."""

from dataclasses import replace

import pytest

import scratchnmt
from tests.pages import PHONE, in_view
from tests.prose import keeper
from tests.runs import fluent
from tests.serving.servers import serving

pytest.importorskip("flask")
pytest.importorskip("waitress")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60e3)
pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=\"document.title='ran'\">"
CATS, DOGS = "汤姆有37猫。", "玛丽有三狗。"


@pytest.fixture(scope="module")
def url():
    with serving(chinese=keeper(), german=fluent()) as url:
        yield url


@pytest.fixture
def page(browser, url):
    """Afterwards, no script may have failed, and nothing may have been fetched from elsewhere."""
    context, errors, requested = browser.new_context(viewport=PHONE), [], []
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("request", lambda request: requested.append(request.url))
    page = context.new_page()
    page.goto(url)
    yield page
    context.close()
    assert not errors and all(each.startswith("http://127.0.0.1:") for each in requested)


def translate(page, text, *lines):
    paste = "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }"
    page.locator("#text").evaluate(paste, text)
    expect(page.locator("#target:not(.stale) .line").first).to_be_attached()
    if lines:
        assert page.locator(".line").all_text_contents() == list(lines)


def word(page, text):
    return page.locator("#target").get_by_text(text, exact=True).last


def test_it_translates_lights_up_offers_runners_up_and_copies(page):
    translate(page, f"{CATS}\n{MARKUP}", "Tom has 37 cats.", MARKUP)
    assert page.title() == "scratchnmt" and not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert not page.locator("#source [style*=weight]").count()
    word(page, "Tom").hover()
    assert page.locator("#source [style*=weight]").count()
    page.press("#target", "ArrowRight")
    assert page.text_content(".chosen") == "has"
    expect(page.locator("#runners-up li")).to_have_count(3)
    assert "Tom has 37 cats." not in page.locator("#runners-up li").all_text_contents()
    page.click("#copy")
    page.fill("#text", "")
    page.press("#text", "ControlOrMeta+v")
    assert page.input_value("#text") == f"Tom has 37 cats.\n{MARKUP}"


def test_a_click_chooses_the_sentence_to_explain_and_pointing_does_not(page):
    translate(page, CATS + DOGS)
    word(page, "dogs").click()
    word(page, "cats").hover()
    assert page.inner_text("#sentence") == DOGS
    with page.context.expect_page() as opened:
        page.click("#explain")
    expect(opened.value.locator("#sentence")).to_have_text(DOGS)


def test_a_failed_explanation_is_a_page(page):
    translate(page, "汤姆 猫 " * 200)
    with page.context.expect_page() as opened:
        page.click("#explain")
    expect(opened.value.locator("#cause")).to_contain_text("Explain one sentence at a time.")


def test_doubts_the_limit_and_the_lit_source_are_all_in_view(page):
    translate(page, f"{CATS}\n" * 30 + "Это не по-китайски." + " " * 2000 + "END")
    assert page.inner_text(".excess").endswith("END") and page.input_value("#text").endswith("END")
    assert page.locator(".reasons").count() == page.locator(".doubted + .reasons").count() == 1
    word(page, "cats").click()
    assert "first 2,000 characters" in page.inner_text("#notice")
    assert "1 of 31 lines is doubtful" in page.inner_text("#notice")
    assert page.locator("#echo [style*=weight]").count() and in_view(page, "#echo")
    page.mouse.move(0, 0)
    assert in_view(page, "#notice") and page.evaluate("scrollY") > PHONE["height"]


def test_it_recovers_from_a_restart_and_keeps_its_model_by_name(page):
    with serving(chinese=keeper(), german=fluent()) as url:
        page.goto(url)
        page.select_option("#model", "german")
        translate(page, "eins zwei", "one two")
    page.fill("#text", "null drei")
    expect(page.locator("#notice")).to_contain_text("does not answer")
    with serving(int(url.split(":")[2][:-1]), german=fluent(), chinese=keeper()):
        expect(page.locator(".line")).to_have_text("zero three")
        assert page.input_value("#model") == "german" and not page.inner_text("#notice")


def test_it_asks_again_when_no_answer_comes(page):
    translate(page, CATS)
    page.evaluate("patience = 1")
    page.route("**/attention", lambda route: None, times=1)
    page.fill("#text", DOGS)
    expect(page.locator("#notice")).to_contain_text("does not answer")
    page.evaluate("patience = PATIENCE")
    expect(page.locator(".line")).to_have_text("Mary has three dogs.")


def test_the_direction_is_swapped_if_a_model_goes_the_other_way(page, monkeypatch):
    assert page.is_disabled("#swap")
    there, back = scratchnmt.load(fluent()), scratchnmt.load(fluent())
    back.metadata = replace(back.metadata, languages=("en", "de"))
    monkeypatch.setattr(scratchnmt, "load", lambda translator: translator)
    with serving(there=there, back=back) as url:
        page.goto(url)
        translate(page, "eins zwei", "one two")
        page.click("#swap")
        assert [page.input_value("#text"), page.input_value("#model")] == ["one two", "back"]
        assert page.inner_text("#from") == "English"
