"""LibreTranslate's API, which spec.json describes."""

import io
import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from flask import Blueprint, Response, request, send_file, url_for
from werkzeug.exceptions import BadRequest, Forbidden

from scratchnmt import __version__
from scratchnmt.documents import FORMATS, format_of, parse, read_document
from scratchnmt.documents.segments import Document, Translated
from scratchnmt.serving import work
from scratchnmt.serving.downloads import Downloads
from scratchnmt.serving.fields import MOST_CHARS, fields, number, texts, word
from scratchnmt.serving.pool import ModelPool, ServedModel, name_of
from scratchnmt.text.review import Review

MOST_ALTERNATIVES = 10
FILE_ENDINGS = [".txt", *FORMATS]


def translated(pool: ModelPool, model: ServedModel, documents: list[Document]) -> list[Translated]:
    reviews = iter(pool.map(model, work.reviews, [t for each in documents for t in each.texts]))
    return [
        each.write([next(reviews)._replace(line=line) for line in each.numbers])
        for each in documents
    ]


def doubts(reviews: Sequence[Review]) -> list[dict[str, Any]]:
    return [review._asdict() for review in reviews if review.reasons]


def api(pool: ModelPool) -> Blueprint:
    routes, downloads = Blueprint("api", __name__), Downloads()
    routes.before_app_request(downloads.forget_old)
    routes.add_url_rule("/languages", "languages", pool.languages, methods=["GET", "POST"])
    routes.add_url_rule("/health", "health", lambda: {"status": "ok"})

    @routes.get("/spec")
    def spec() -> Any:
        described = json.loads(Path(__file__).with_name("spec.json").read_bytes())
        described["info"]["version"] = __version__
        return described

    @routes.get("/frontend/settings")
    def settings() -> Any:
        source, target = ({"code": code, "name": name_of(code)} for code in pool.served[0].codes)
        return {
            "apiKeys": False,
            "keyRequired": False,
            "suggestions": False,
            "charLimit": MOST_CHARS,
            "frontendTimeout": 500,
            "filesTranslation": True,
            "supportedFilesFormat": FILE_ENDINGS,
            "language": {"source": source, "target": target},
        }

    @routes.post("/suggest")
    def suggest() -> Any:
        raise Forbidden("This server takes no suggestions.")

    @routes.post("/detect")
    def detect() -> Any:
        return pool.detect(" ".join(texts(fields())))

    @routes.post("/translate")
    def translate() -> Any:
        sent, answer = fields(), dict[str, list[Any]]()
        sources, source, target = texts(sent), word(sent, "source"), word(sent, "target")
        count = number(sent, "alternatives", MOST_ALTERNATIVES)
        if (form := word(sent, "format", "text")) not in ("text", "html"):
            raise BadRequest("That format is not supported: it is text or html.")
        documents = [parse(text, form, pool.tag(target)) for text in sources]
        if source == "auto":
            detected = pool.detect_source([t for each in documents for t in each.texts], target)
            source, answer["detectedLanguage"] = detected["language"], [detected] * len(sources)
        model = pool.find(source, target)

        found = translated(pool, model, documents)
        answer["translatedText"] = [each.text for each in found]
        if any(doubted := [doubts(each.reviews) for each in found]):
            answer["doubts"] = doubted
        if count:
            ranked = pool.map(model, work.runners_up, sources, count) if form == "text" else []
            answer["alternatives"] = [
                [other for other in others if other != best.text.strip()][:count]
                for best, others in zip(found, ranked or [[]] * len(found))
            ]
        return answer if isinstance(sent["q"], list) else {k: v[0] for k, v in answer.items()}

    @routes.post("/translate_file")
    def translate_file() -> Any:
        sent, file = fields(), request.files.get("file")
        source, target = word(sent, "source"), word(sent, "target")
        if not (file and file.filename):
            raise BadRequest("The request needs file, sent as multipart/form-data.")
        name = PurePosixPath(file.filename.replace("\\", "/"))
        if name.suffix.lower() not in FILE_ENDINGS:
            known = ", ".join(FILE_ENDINGS)
            raise BadRequest(
                f"{name.name}: this file format is not supported. Send one of {known}."
            )
        stream = io.BytesIO(file.read())
        document = read_document(stream, name.name, format_of(name.name), pool.tag(target))
        if source == "auto":
            source = pool.detect_source(document.texts, target)["language"]
        model = pool.find(source, target)

        (found,) = translated(pool, model, [document])
        stem = "".join(filter(str.isprintable, name.stem))
        key = downloads.add(f"{stem}_{model.codes[1]}{name.suffix}", found.text.encode())
        address = url_for(".download_file", filename=key + name.suffix, _external=True)
        return {"translatedFileUrl": address, "doubts": doubts(found.reviews)}

    @routes.get("/download_file/<filename>")
    def download_file(filename: str) -> Response:
        """Never as a page, since the scripts of an HTML file would run as this site's."""
        name, content, _ = downloads.get(filename.partition(".")[0])
        return send_file(io.BytesIO(content), "application/octet-stream", True, name)

    return routes
