"""Keep other sites' pages from using the server through a visitor's browser."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.exceptions import Forbidden

OWN_FILES_ONLY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


def refuse_strangers(names: Collection[str]) -> None:
    """Refuse a request from another site's page, or under a host name that is not in `names`.

    A site can point its own name at this machine, and the browser then takes this server for
    that site. It cannot do so with an address.
    """
    host = _host_name(request.host)
    if host not in names and not _is_address(host):
        raise Forbidden(f"This server is not known as {host!r}. Start it with --allow-host NAME.")
    # Browser extensions and editors have schemes of their own, and the user installed them.
    scheme, _, place = request.headers.get("Origin", "").partition("://")
    if scheme in ("http", "https", "null") and place != request.headers.get("Host"):
        raise Forbidden("Pages of other sites may not use this server.")


def add_policies(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", OWN_FILES_ONLY)
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host).version)
    except ValueError:
        return False
