"""The API, called without a socket."""

import threading

import pytest

import scratchnmt
from tests.prose import keeper
from tests.runs import fluent, trained

pytest.importorskip("flask")
pytest.importorskip("waitress")

from scratchnmt.serving import pool
from scratchnmt.serving.api import MOST_CHARS
from scratchnmt.serving.app import make_app
from scratchnmt.serving.pool import ServedModel

GERMAN = {"q": "eins zwei", "source": "de", "target": "en"}


def client_of(*folders):
    return make_app([ServedModel("model", scratchnmt.load(each)) for each in folders]).test_client()


@pytest.fixture(scope="module")
def client():
    return client_of(fluent(), keeper())


def translate(client, **changes):
    return client.post("/translate", json=GERMAN | changes).json


def test_a_form_or_json_and_a_text_or_a_list(client):
    assert client.post("/translate", data=GERMAN).json == {"translatedText": "one two"}
    found = translate(client, q=[" eins zwei\r\n\r\nfünf null drei\n", ""], api_key="")
    assert found == {"translatedText": [" one two\r\n\r\nfive zero three\n", ""]}


def test_languages_and_their_detection(client):
    assert client.get("/languages").json == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": []},
        {"code": "zh", "name": "Chinese", "targets": ["en"]},
    ]
    for text, language in ("eins zwei", "de"), ("汤姆有猫", "zh"), ("Tom has two", "en"):
        assert client.post("/detect", data={"q": text}).json[0]["language"] == language
    found = translate(client, q="汤姆有37猫。", source="auto")
    assert found["detectedLanguage"]["language"] == "zh"
    assert found["translatedText"] == "Tom has 37 cats."
    assert (
        translate(client, q="汤姆有37猫。", source="zh-Hans")["translatedText"]
        == "Tom has 37 cats."
    )


def test_html_and_alternatives(client):
    found = translate(client, q="<p>eins zwei</p><script>eins</script>", format="html")
    assert found["translatedText"] == "<p>one two</p><script>eins</script>"
    others = translate(client, alternatives=2)["alternatives"]
    assert len({*others, "one two"}) == 3


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (GERMAN | {"q": None}, 400, "needs q"),
        (GERMAN | {"q": ["eins", 2]}, 400, "needs q"),
        (GERMAN | {"source": ["de"]}, 400, "needs source"),
        (GERMAN | {"target": "fr"}, 400, "There is: de to en, zh to en"),
        (GERMAN | {"target": "-_\ud800"}, 400, "No model here"),
        (GERMAN | {"format": "pdf"}, 400, "text or html"),
        (GERMAN | {"alternatives": 99}, 400, "from 0 to 10"),
        (GERMAN | {"q": "a" * (MOST_CHARS + 1)}, 413, "10,000 characters"),
        (["eins"], 400, "not a JSON object"),
    ],
)
def test_a_mistake_is_answered_in_json(client, body, status, message):
    answer = client.post("/translate", json=body)
    assert answer.status_code == status and message in answer.json["error"]


def test_no_more_than_the_limit_may_wait(monkeypatch):
    monkeypatch.setattr(pool, "MOST_WAITING", 1)
    working, done = threading.Event(), threading.Event()

    def slow(*_):
        working.set()
        assert done.wait(60)
        return ["late"]

    client = client_of(fluent())
    monkeypatch.setattr("scratchnmt.serving.api.translated", slow)
    first = threading.Thread(target=translate, args=[client.application.test_client()])
    first.start()
    assert working.wait(60)
    refused = client.post("/translate", json=GERMAN)
    done.set()
    first.join()
    assert refused.status_code == 429 and refused.headers["Retry-After"] == "1"
    assert translate(client) == {"translatedText": "late"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:5000", "Origin": "http://127.0.0.1:5000"}, 200),
        ({"Host": "[::1]:5000"}, 200),
        ({"Origin": "moz-extension://id"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:8000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
    ],
)
def test_another_sites_page_gets_nothing(client, headers, status):
    answer = client.post("/translate", data=GERMAN, headers=headers)
    assert answer.status_code == status and "Access-Control-Allow-Origin" not in answer.headers


def test_the_pages_words_spell_both_texts_and_point_at_each_other(client):
    text = "汤姆有３７猫。 玛丽有三狗。\n\n42"
    found = client.post("/attention", json={"model": 1, "q": text}).json
    assert "".join(found["source"]) == text + "\n"
    spelt = "".join(word["text"] for word in found["target"])
    assert spelt == "Tom has 37 cats. Mary has three dogs.\n\n42\n"
    words = {word["text"]: word for word in found["target"]}
    assert found["sentences"][words["dogs"]["sentence"]] == "玛丽有三狗。" and not found["lost"]
    assert "weights" not in words["42"]
    second = found["source"].index("玛")
    assert max(words["cats"]["weights"])[0] < second <= min(words["dogs"]["weights"])[0]


def test_the_page_works_without_attention_and_explains(client):
    found = client_of(trained(arch="plain")).post("/attention", json={"q": "eins"}).json
    assert found["target"][0]["weights"] == []
    assert "one two" in client.get("/explain?q=eins+zwei").text
    assert client.get("/explain?q=").status_code == 400
    assert client.get("/explain?q=eins&model=2").status_code == 400
