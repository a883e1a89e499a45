"""`scratchnmt serve` on loopback, with a real client and a real browser."""

import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from tests.prose import keeper
from tests.runs import PROGRAM, fluent, refusal

pytest.importorskip("flask")
pytest.importorskip("waitress")

MARKUP = "<img src=x onerror=\"document.title='ran'\">"


@pytest.fixture(scope="module")
def url():
    words = [*PROGRAM, "serve", keeper(), fluent(), "--port", "0", "--device", "cpu"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0]
        finally:
            process.terminate()


def test_libretranslates_client_works_from_many_threads(url):
    client = pytest.importorskip("libretranslatepy").LibreTranslateAPI(url)
    assert [language["code"] for language in client.languages()] == ["zh", "en", "de"]
    with ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda n: client.translate(f"汤姆有{n}猫。", "zh", "en"), range(32))
        assert list(found) == [f"Tom has {n} cats." for n in range(32)]


def test_an_oversized_request_is_refused_before_its_body_is_sent(url):
    connection = HTTPConnection(url.split("/")[2], timeout=60)
    connection.request("POST", "/translate", headers={"Content-Length": str(10**9)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("serve", fluent(), "--port", taken.getsockname()[1])


@pytest.mark.browser
def test_the_page_translates_lights_up_and_explains(url):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("There is no chromium on the PATH.")
    with api.sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium).new_context(
            viewport={"width": 360, "height": 740}
        )
        page, logged, requested = context.new_page(), [], []
        context.on("console", lambda message: logged.append(message.text))
        context.on("weberror", lambda error: logged.append(str(error)))
        context.on("request", lambda request: requested.append(request.url))
        page.goto(url)
        page.fill("#text", f"汤姆有37猫。\n{MARKUP}")
        api.expect(page.locator("#target")).to_have_text(f"Tom has 37 cats. {MARKUP}", timeout=60e3)
        assert page.title() == "scratchnmt" and not page.locator("img").count()
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        def lit():
            weights = "nodes => nodes.map(node => +node.style.getPropertyValue('--weight'))"
            return page.locator("#source span").evaluate_all(weights)

        assert not any(lit())
        page.get_by_text("Tom", exact=True).hover()
        assert any(lit())
        page.press("#target", "ArrowRight")
        assert page.text_content(".chosen") == "has"

        with context.expect_page() as opened:
            page.click("#explain")
        api.expect(opened.value.locator("h1")).to_contain_text("汤姆有37猫。", timeout=60e3)
        page.select_option("#model", index=1)
        page.fill("#text", "eins zwei")
        api.expect(page.locator("#target")).to_have_text("one two", timeout=60e3)
        assert not logged and all(address.startswith(url) for address in requested)
