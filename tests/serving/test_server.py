"""`scratchnmt serve` on loopback, with a real client."""

import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from scratchnmt.decoding.pauses import pause
from tests.prose import keeper
from tests.runs import PROGRAM, fluent, refusal
from tests.serving.servers import serving

pytest.importorskip("flask")
pytest.importorskip("waitress")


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


def test_the_work_of_a_client_that_has_left_is_dropped(monkeypatch):
    began, ended = threading.Event(), threading.Event()

    def endless(*_):
        began.set()
        try:
            while not time.sleep(0.01):
                pause()
        finally:
            ended.set()

    monkeypatch.setattr("scratchnmt.serving.work.reviews", endless)
    with serving(german=fluent()) as url:
        connection = HTTPConnection(url.split("/")[2], timeout=60)
        connection.request("POST", f"/translate?source=de&target=en&q={'eins+' * 200}")
        assert began.wait(60) and not ended.is_set()
        connection.close()
        assert ended.wait(60)
