"""The server, which joins the API and the page."""

import logging
import socket
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, render_template, request
from werkzeug.exceptions import BadRequest, HTTPException

from scratchnmt.errors import UserError
from scratchnmt.serving import guard
from scratchnmt.serving.api import api
from scratchnmt.serving.pages import pages
from scratchnmt.serving.pool import MOST_WAITING, ModelPool, ServedModel
from scratchnmt.serving.scheduler import Abandoned

MOST_BYTES = 256 * 1024
MOST_CONNECTIONS = 256
IDLE_SECONDS = 30
SWITCH_SECONDS = 1e-4
"""A search gives up the interpreter's lock at each product, and may wait so long for it."""


def make_app(
    served: Sequence[ServedModel],
    names: Collection[str] = ("localhost",),
    origins: Collection[str] = (),
) -> Flask:
    """It answers under `names` and under any address, and to the pages of the `origins`."""
    folder, pool = Path(__file__).parent / "page", ModelPool(served)
    app = Flask(__name__, static_folder=folder, static_url_path="/page", template_folder=folder)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.before_request(lambda: guard.refuse_strangers(names, origins))
    app.after_request(lambda response: guard.add_policies(response, origins))
    app.register_blueprint(api(pool))
    app.register_blueprint(pages(pool))

    @app.errorhandler(Abandoned)
    @app.errorhandler(UserError)
    @app.errorhandler(HTTPException)
    def refusal(error: Exception) -> Any:
        error = error if isinstance(error, HTTPException) else BadRequest(str(error))
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        if request.path == "/explain":  # which a person reads, in a tab of its own
            return render_template("refusal.html", cause=error.description), error.code, headers
        return {"error": error.description}, error.code, headers

    return app


def make_server(
    served: Sequence[ServedModel],
    host: str,
    port: int,
    names: Collection[str] = (),
    origins: Collection[str] = (),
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
    sys.setswitchinterval(SWITCH_SECONDS)
    return waitress.create_server(
        make_app(served, {name.lower() for name in ("localhost", host, *names)}, origins),
        sockets=[listener],
        threads=MOST_WAITING + 4,  # so that some are always free, to refuse the next request
        connection_limit=MOST_CONNECTIONS,
        max_request_body_size=MOST_BYTES,
        channel_timeout=IDLE_SECONDS,
        channel_request_lookahead=1,  # so that it notices a client that leaves
        ident="scratchnmt",
    )
