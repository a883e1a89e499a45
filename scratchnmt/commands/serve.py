"""`scratchnmt serve`."""

import logging
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import click

from scratchnmt.commands import flags
from scratchnmt.errors import UserError

log = logging.getLogger("scratchnmt")


def named(models: tuple[str, ...]) -> dict[str, str]:
    """Each model under the name of its folder, with as many parents as tell them all apart."""
    paths = {Path(model).expanduser().resolve().parts: model for model in models}
    depth = next(n for n in count(1) if len({parts[-n:] for parts in paths}) == len(paths))
    return {"/".join(parts[-depth:]): model for parts, model in paths.items()}


@click.command()
@flags.models
@click.option("--host", default="127.0.0.1", help="Default: 127.0.0.1, for this machine alone.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5000, metavar="N", help="Default: 5000."
)
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A host name to answer to."
)
@click.option(
    "--allow-origin", "sites", multiple=True, metavar="URL", help="A site whose pages may use it."
)
@flags.device
def command(
    models: tuple[str, ...],
    host: str,
    port: int,
    names: tuple[str, ...],
    sites: tuple[str, ...],
    **given: Any,
) -> None:
    """Give models a web page, and LibreTranslate's HTTP API.

    The page translates as you type, and shows which source words are behind each word.
    """
    if not (find_spec("flask") and find_spec("waitress")):
        raise UserError("serve needs two more libraries. Run: pip install flask waitress")
    import ipaddress

    from scratchnmt.decoding.translator import load
    from scratchnmt.serving.app import make_server
    from scratchnmt.serving.guard import origin_of
    from scratchnmt.serving.pool import ServedModel

    device, origins = flags.take_device(given), set(map(origin_of, sites))
    served = [ServedModel(name, load(path, **device)) for name, path in named(models).items()]
    server = make_server(served, host, port, names, origins)
    address = ipaddress.ip_address(server.effective_host)
    if not address.is_loopback:
        log.warning("Anyone who can reach this machine can use the models: there is no password.")
    shown = "127.0.0.1" if address.is_unspecified else address
    shown = f"[{shown}]" if ":" in str(shown) else shown
    pairs = ", ".join(" to ".join(model.codes) for model in served)
    log.info("Serving %s at http://%s:%s/ until Ctrl-C.", pairs, shown, server.effective_port)
    server.run()
