"""The page, and the routes behind it. They name a model, where the API names two languages."""

from typing import Any

from flask import Blueprint, Response, render_template

from scratchnmt.decoding.translator import Translator
from scratchnmt.serving import work
from scratchnmt.serving.fields import fields, texts
from scratchnmt.serving.pool import ModelPool, ServedModel, name_of
from scratchnmt.serving.words import attended
from scratchnmt.study.explain import explain, render
from scratchnmt.study.explain.explanation import Explanation

PAGE_CHARS = 2000
RUNNERS_UP = 3


def explanations(translator: Translator, sentences: list[str]) -> list[Explanation]:
    return [explain(translator, sentence) for sentence in sentences]


def pages(pool: ModelPool) -> Blueprint:
    routes = Blueprint("pages", __name__)

    def asked() -> tuple[ServedModel, str]:
        sent = fields()
        model = pool.named(sent.get("model", pool.served[0].name))
        return model, "\n".join(texts(sent, PAGE_CHARS))

    @routes.get("/")
    def page() -> str:
        return render_template("index.html", most=PAGE_CHARS)

    @routes.get("/models")
    def models() -> Any:
        return [
            {"name": model.name, "codes": model.codes, "languages": list(map(name_of, model.codes))}
            for model in pool.served
        ]

    @routes.post("/attention")
    def attention() -> Any:
        model, text = asked()
        lines = text.split("\n")
        return list(map(attended, lines, pool.map(model, work.looks, lines)))

    @routes.post("/runners-up")
    def runners_up() -> Any:
        model, sentence = asked()
        return pool.map(model, work.runners_up, [sentence], RUNNERS_UP)[0]

    @routes.post("/explain")
    def explanation() -> Response:
        model, sentence = asked()
        html = render(pool.map(model, explanations, [sentence])[0])
        # The page brings its own policy, which admits its one script and nothing else.
        return Response(html, headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    return routes
