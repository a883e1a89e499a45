"""The API, called without a socket."""

import io
import threading
from dataclasses import replace

import pytest

import scratchnmt
from scratchnmt.commands.serve import named
from scratchnmt.decoding.translator import Translator
from scratchnmt.text.review import Review
from tests.prose import keeper
from tests.runs import fluent, refusal, trained

pytest.importorskip("flask")
pytest.importorskip("waitress")

from scratchnmt.serving import downloads, pool
from scratchnmt.serving.app import make_app
from scratchnmt.serving.fields import MOST_CHARS
from scratchnmt.serving.guard import origin_of
from scratchnmt.serving.pool import ServedModel

GERMAN = {"q": "eins zwei", "source": "de", "target": "en"}


def client_of(*folders, **options):
    served = [ServedModel(f"model {n}", scratchnmt.load(each)) for n, each in enumerate(folders)]
    return make_app(served, **options).test_client()


@pytest.fixture(scope="module")
def client():
    return client_of(fluent(), keeper())


def translate(client, **changes):
    return client.post("/translate", json=GERMAN | changes).json


def test_a_form_or_json_and_a_text_or_a_list(client):
    assert client.post("/translate", data=GERMAN).json == {"translatedText": "one two"}
    repeated = client.post("/translate", data=GERMAN | {"q": ["eins zwei", "null drei"]})
    assert repeated.json["translatedText"] == ["one two", "zero three"]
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
        return [Review(1, "", "late")]

    client = client_of(fluent())
    monkeypatch.setattr("scratchnmt.serving.work.reviews", slow)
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


def test_an_allowed_site_gets_the_headers_that_its_browser_needs():
    site = origin_of("https://Class.example:443/page.html")
    client = client_of(fluent(), origins={site})
    for ask in client.options, client.post:
        answer = ask("/translate", json=GERMAN, headers={"Origin": "https://class.example"})
        assert answer.status_code == 200 and answer.access_control_allow_origin == site
        assert "Content-Type" in answer.access_control_allow_headers
    assert client.post("/detect", headers={"Origin": "http://class.example"}).status_code == 403
    assert "takes an address" in refusal("serve", fluent(), "--allow-origin", "class.example")


def test_another_site_cannot_have_a_sentence_explained(client):
    assert client.get("/explain?q=eins").status_code == 405
    headers = {"Origin": "https://other.example"}
    assert client.post("/explain", data={"q": "eins"}, headers=headers).status_code == 403


def test_what_clients_ask_before_they_translate(client):
    spec, settings = client.get("/spec").json, client.get("/frontend/settings").json
    assert spec["info"]["title"] == "LibreTranslate"
    assert client.get("/health").json == {"status": "ok"}
    assert (settings["charLimit"], settings["language"]["source"]["code"]) == (MOST_CHARS, "de")
    assert {".txt", ".srt", ".md"} < set(settings["supportedFilesFormat"])
    rules = client.application.url_map.iter_rules()
    offered = {rule.rule for rule in rules if rule.endpoint.startswith("api.")}
    assert {path.replace("{", "<").replace("}", ">") for path in spec["paths"]} == offered - {
        "/suggest",
        "/spec",
    }


def test_libretranslates_own_codes_choose_the_nearest_model():
    ours = scratchnmt.load(fluent())
    pairs = [("zh-Hant", "pt"), ("zh", "pt"), ("zh-Hant", "pt-BR")]
    served = [
        ServedModel(str(n), Translator(ours.models, replace(ours.metadata, languages=pair)))
        for n, pair in enumerate(pairs)
    ]
    asked = [("zt", "pt"), ("zh", "pt"), ("zt", "pb"), ("zh-Hant", "pt-br")]
    assert [pool.ModelPool(served).find(*pair).name for pair in asked] == ["0", "1", "2", "2"]
    assert pool.ModelPool(served[1:2]).find("zt", "pb").name == "1"


def upload(client, name, content, source="de"):
    form = {"file": (io.BytesIO(content), name), "source": source, "target": "en"}
    return client.post("/translate_file", data=form)


def test_a_file_is_translated_and_kept_for_a_while(client, monkeypatch):
    cue = "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n"
    sent = upload(client, "C:\\Filme\\Zähl.SRT", cue.format("eins zwei").encode("utf-16"), "auto")
    fetched = client.get(sent.json["translatedFileUrl"])
    assert fetched.data.decode("utf-8-sig") == cue.format("one two")
    assert fetched.headers["Content-Disposition"].endswith("Z%C3%A4hl_en.SRT")
    assert fetched.mimetype == "application/octet-stream"
    monkeypatch.setattr(downloads, "KEPT_SECONDS", -1)
    assert client.get(sent.json["translatedFileUrl"]).status_code == 404
    for name, content, cause in ("a.docx", b"x", "not supported"), ("a.txt", b"%PDF-1", "PDF"):
        assert cause in upload(client, name, content).json["error"]
    assert "needs file" in client.post("/translate_file", data=GERMAN).json["error"]


def test_a_sentence_that_is_cut_says_so_in_the_answer(client):
    (doubt,) = translate(client, q="eins zwei\n" + "eins " * 1100)["doubts"]
    assert doubt["line"] == 2 and "its end was cut off" in " ".join(doubt["reasons"])


def test_models_in_folders_of_one_name_are_told_apart():
    assert list(named(("a/model", "b/model", "a/model"))) == ["a/model", "b/model"]
    assert list(named(("a/zh-en", "b/en-zh"))) == ["zh-en", "en-zh"]


def test_the_pages_words_spell_both_texts_and_point_at_each_other(client):
    text = "汤姆有３７猫。 玛丽有三狗。\n\n42"
    lines = client.post("/attention", json={"model": "model 1", "q": text}).json
    assert ["".join(line["source"]) for line in lines] == text.split("\n")
    spelt = ["".join(word["text"] for word in line["target"]) for line in lines]
    assert spelt == ["Tom has 37 cats. Mary has three dogs.", "", "42"]
    words = {word["text"]: word for line in lines for word in line["target"]}
    assert lines[0]["sentences"][words["dogs"]["sentence"]]["q"] == "玛丽有三狗。"
    assert "weights" not in words["42"]
    second = lines[0]["source"].index("玛")
    assert max(words["cats"]["weights"])[0] < second <= min(words["dogs"]["weights"])[0]


def test_the_page_works_without_attention_and_explains(client):
    (line,) = client_of(trained(arch="plain")).post("/attention", json={"q": "eins"}).json
    assert line["target"][0]["weights"] == []
    assert "one two" in client.post("/explain", data={"q": "eins zwei"}).text
    assert client.post("/explain", data={"q": "eins", "model": "1"}).status_code == 404
