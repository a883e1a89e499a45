"""Public corpora, fetched once into the user's cache. locate.py and spec.py know their names."""

from __future__ import annotations

import logging
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scratchnmt.cache import CACHE_VARIABLE, cache_folder
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from rich.progress import Progress

MULTI30K_URL = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/"
MULTI30K_CREDIT = (
    "Multi30k: Elliott, Frank, Sima'an and Specia, 2016 (github.com/multi30k/dataset); "
    "for non-commercial research and education."
)
MULTI30K_SPLITS = {"train": "train", "dev": "val", "test": "test_2016_flickr"}
MULTI30K_SHA256 = {
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
}
TATOEBA_URL = "https://www.manythings.org/anki/"
TATOEBA_CREDIT = (
    "Tatoeba: the contributors of tatoeba.org, selected by manythings.org/anki; CC BY 2.0 FR."
)
_TIMEOUT_SECONDS = 30
_REFUSALS = 403, 406  # Forbidden and Not Acceptable, which trying again does not change

log = logging.getLogger("scratchnmt")


def fetch_multi30k(split: str, language: str) -> Path:
    name = f"{MULTI30K_SPLITS[split]}.{language}.gz"
    path = cache_folder() / "multi30k" / name
    others = f"\nThe corpus is these files from the same place: {', '.join(MULTI30K_SHA256)}."
    _fetch(MULTI30K_URL + name, path, MULTI30K_SHA256[name], others)
    return path


def fetch_tatoeba(code: str) -> Path:
    if not re.fullmatch("[a-z]{3}", code):
        raise UserError(
            f"tatoeba:{code} needs a three-letter code, as in tatoeba:cmn or tatoeba:deu. "
            f"{TATOEBA_URL} lists them."
        )
    path = cache_folder() / "tatoeba" / f"{code}-eng.zip"
    _fetch(TATOEBA_URL + path.name, path, None)  # each release differs, so no hash is pinned
    return path


def _fetch(url: str, path: Path, sha256: str | None, advice: str = "") -> None:
    """Download unless `path` is already whole. A failed download leaves nothing behind."""
    import pooch
    import requests
    from rich.console import Console
    from rich.progress import Progress

    def is_whole(file: str | Path) -> bool:
        return pooch.file_hash(str(file)) == sha256 if sha256 else zipfile.is_zipfile(file)

    def download(url: str, partial: str, _: Any) -> None:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            pooch.HTTPDownloader(
                progressbar=_Bar(progress, path.name),
                chunk_size=1 << 16,
                timeout=_TIMEOUT_SECONDS,
                headers={"User-Agent": "scratchnmt"},
            )(url, partial, None)
        if not is_whole(partial):
            raise ValueError("the server sent something else, perhaps an error page")

    cure = "Try again, or"
    try:
        if path.is_file() and is_whole(path):
            return
        log.info(f"Downloading {url}")
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.get_logger().setLevel(logging.WARNING)
        pooch.retrieve(url, sha256, fname=path.name, path=path.parent, downloader=download)
        return
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "with an error")
        cause = f"the server answered {status}"
        if status in _REFUSALS:
            cure = "It turns programs away, so download the file in a browser. Then "
            cure += f"pass it as --data {path.name}, or" if path.suffix == ".zip" else ""
    except requests.RequestException:
        cause = "no connection, or it was cut"
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Set {CACHE_VARIABLE} to another folder."
        ) from None
    except ValueError as error:
        cause = str(error)
    raise UserError(f"Could not download {url} ({cause}). {cure.strip()} save it as {path}{advice}")


class _Bar:
    """A rich progress bar with the methods that pooch calls."""

    def __init__(self, progress: Progress, name: str) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task(name, total=None)

    def update(self, n: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=n)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)
