"""LibreTranslate's API: /translate, /languages and /detect."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from scratchnmt.decoding.translator import Translator
from scratchnmt.documents import parse
from scratchnmt.serving.pool import ModelPool

MOST_CHARS = 10_000
MOST_TEXTS = 1000
MOST_ALTERNATIVES = 10
LONGEST_FIELD = 40


def fields() -> Mapping[str, Any]:
    """What the request sent, as JSON, as a form or in its address."""
    if not request.is_json:
        return request.values
    try:
        sent = request.get_json(silent=True)
    except RecursionError:
        sent = None
    if not isinstance(sent, dict):
        raise BadRequest("The request's body is not a JSON object.")
    return sent


def texts(sent: Mapping[str, Any], most: int = MOST_CHARS) -> list[str]:
    """`q`, which is one text or a list of them."""
    found: list[Any] = q if isinstance(q := sent.get("q"), list) else [q]
    if not all(isinstance(text, str) for text in found):
        raise BadRequest("The request needs q: the text, or a list of texts.")
    if len(found) > MOST_TEXTS or sum(map(len, found)) > most:
        raise RequestEntityTooLarge(
            f"A request may hold {most:,} characters, in at most {MOST_TEXTS:,} texts. Send less."
        )
    return found


def word(sent: Mapping[str, Any], name: str, default: str = "") -> str:
    value = sent.get(name) or default
    if not (value and isinstance(value, str | int) and len(str(value)) <= LONGEST_FIELD):
        raise BadRequest(f"The request needs {name}, in at most {LONGEST_FIELD} characters.")
    return str(value)


def number(sent: Mapping[str, Any], name: str, most: int) -> int:
    if not (value := word(sent, name, "0")).isdecimal() or int(value) > most:
        raise BadRequest(f"{name} is a whole number from 0 to {most}.")
    return int(value)


def translated(translator: Translator, sources: list[str], html: bool) -> list[str]:
    documents = [parse(source, "html" if html else "text") for source in sources]
    reviews = iter(translator.review([text for each in documents for text in each.texts]))
    return [each.write([next(reviews) for _ in each.texts]).text for each in documents]


def alternatives(translator: Translator, text: str, best: str, count: int) -> list[str]:
    """Other translations of a single sentence. A longer text has none."""
    search = translator.settings(n_best=count + 1)
    if "\n" in text.strip() or len(translator.processor.sentences(text, search, split=True)) > 1:
        return []
    found = dict.fromkeys(each.text for each in translator.search([text], search, [1])[0])
    return [other for other in found if other != best.strip()][:count]


def api(pool: ModelPool) -> Blueprint:
    routes = Blueprint("api", __name__)
    routes.add_url_rule("/languages", "languages", pool.languages, methods=["GET", "POST"])

    @routes.post("/detect")
    def detect() -> Any:
        return pool.detect(" ".join(texts(fields())))

    @routes.post("/translate")
    def translate() -> Any:
        sent, answer = fields(), dict[str, list[Any]]()
        sources, source, target = texts(sent), word(sent, "source"), word(sent, "target")
        count = number(sent, "alternatives", MOST_ALTERNATIVES)
        if (form := word(sent, "format", "text")) not in ("text", "html"):
            raise BadRequest("format is text or html.")
        if source == "auto":
            ranked = pool.detect(" ".join(sources))
            usable = (each for each in ranked if pool.choose(str(each["language"]), target))
            detected = next(usable, ranked[0])
            source, answer["detectedLanguage"] = (
                str(detected["language"]),
                [detected] * len(sources),
            )
        translator = pool.find(source, target)

        def work() -> None:
            answer["translatedText"] = found = translated(translator, sources, form == "html")
            if count:
                answer["alternatives"] = [
                    alternatives(translator, text, best, count) if form == "text" else []
                    for text, best in zip(sources, found)
                ]

        pool.in_turn(work)
        return answer if isinstance(sent["q"], list) else {k: v[0] for k, v in answer.items()}

    return routes
