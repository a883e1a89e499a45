"""Reading what a request sent, within the limits."""

from collections.abc import Mapping
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

MOST_CHARS = 10_000
MOST_TEXTS = 1000
LONGEST_FIELD = 40


def fields() -> Mapping[str, Any]:
    """What the request sent, as JSON, as a form or in its address. A repeated q is a list."""
    if not request.is_json:
        repeated = request.values.getlist("q")
        return {**request.values.to_dict(), **({"q": repeated} if len(repeated) > 1 else {})}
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
