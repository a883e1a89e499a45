"""Keep other sites' pages from using the server through a visitor's browser."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.exceptions import Forbidden

from scratchnmt.errors import UserError

OWN_FILES_ONLY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(address: str) -> str:
    """A site's address as a browser writes it in the header Origin."""
    with suppress(ValueError):
        parts = urlsplit(address.lower())
        if parts.scheme in DEFAULT_PORTS and parts.hostname:
            place = parts.netloc.removesuffix(f":{DEFAULT_PORTS[parts.scheme]}")
            return f"{parts.scheme}://{place.encode('idna').decode()}"
    raise UserError(f"--allow-origin takes an address like https://example.org, not {address}.")


def refuse_strangers(names: Collection[str], origins: Collection[str]) -> None:
    """Refuse a request from the page of a site not in `origins`, or under a name not in `names`.

    A site can point its own name at this machine, and the browser then takes this server for
    that site. It cannot do so with an address.
    """
    host = _host_name(request.host)
    if host not in names and not _is_address(host):
        raise Forbidden(f"This server is not known as {host!r}. Start it with --allow-host NAME.")
    # Browser extensions and editors have schemes of their own, and the user installed them.
    # They name the origin of every POST, and no other request makes a model work.
    origin = request.headers.get("Origin", "")
    scheme, _, place = origin.partition("://")
    is_own = place == request.headers.get("Host")
    if scheme in (*DEFAULT_PORTS, "null") and not is_own and origin not in origins:
        raise Forbidden("Pages of other sites may not use this server. It needs --allow-origin.")


def add_policies(response: Response, origins: Collection[str]) -> Response:
    response.vary.add("Origin")
    if (origin := request.headers.get("Origin", "")) in origins:
        response.access_control_allow_origin = origin
        response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type"
        response.headers["Access-Control-Expose-Headers"] = "Content-Disposition, Retry-After"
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
