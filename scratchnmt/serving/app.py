"""The server: the API, the page and the routes behind it."""

import logging
import socket
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, Response, render_template
from werkzeug.exceptions import BadRequest, HTTPException

from scratchnmt.errors import UserError
from scratchnmt.serving import guard
from scratchnmt.serving.api import api, fields, number, texts
from scratchnmt.serving.pool import MOST_WAITING, ModelPool, ServedModel, name_of
from scratchnmt.serving.words import attended

MOST_BYTES = 256 * 1024
MOST_CONNECTIONS = 256
PAGE_CHARS = 2000
IDLE_SECONDS = 30


def make_app(served: Sequence[ServedModel], names: Collection[str] = ("localhost",)) -> Flask:
    """`names` are the host names under which it answers, besides any address."""
    folder, pool = Path(__file__).parent / "page", ModelPool(served)
    app = Flask(__name__, static_folder=folder, static_url_path="/page", template_folder=folder)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.before_request(lambda: guard.refuse_strangers(names))
    app.after_request(guard.add_policies)
    app.register_blueprint(api(pool))
    models = [(model.name, *model.codes, *map(name_of, model.codes)) for model in served]

    def request_of_the_page() -> tuple[ServedModel, str]:
        sent = fields()
        return served[number(sent, "model", len(served) - 1)], "\n".join(texts(sent, PAGE_CHARS))

    @app.get("/")
    def page() -> str:
        return render_template("index.html", models=models, most=PAGE_CHARS)

    @app.post("/attention")
    def attention() -> dict[str, Any]:
        model, text = request_of_the_page()
        return pool.in_turn(lambda: attended(model.translator, text))

    @app.get("/explain")
    def explanation() -> Response:
        from scratchnmt.study.explain import explain, render

        model, sentence = request_of_the_page()
        html = pool.in_turn(lambda: render(explain(model.translator, sentence)))
        # The page brings its own policy, which admits its one script and nothing else.
        return Response(html, headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    @app.errorhandler(UserError)
    @app.errorhandler(HTTPException)
    def refusal(error: UserError | HTTPException) -> Any:
        error = BadRequest(str(error)) if isinstance(error, UserError) else error
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        return {"error": error.description}, error.code, headers

    return app


def make_server(
    served: Sequence[ServedModel], host: str, port: int, names: Collection[str] = ()
) -> Any:
    """A server that is listening, and answers once it is `run`. Port 0 is any that is free."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if host == "localhost":  # which may be ::1 first, where not every client looks
            family, address = socket.AF_INET, ("127.0.0.1", port)
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another --port or --host."
        ) from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # the pool limits what waits
    return waitress.create_server(
        make_app(served, {name.lower() for name in ("localhost", host, *names)}),
        sockets=[listener],
        threads=MOST_WAITING + 4,  # so that some are always free, to refuse the next request
        connection_limit=MOST_CONNECTIONS,
        max_request_body_size=MOST_BYTES,
        channel_timeout=IDLE_SECONDS,
        ident="scratchnmt",
    )
