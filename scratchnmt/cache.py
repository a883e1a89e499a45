"""Where downloads, compiled kernels and the results of checks are kept between runs."""

import os
from pathlib import Path

CACHE_VARIABLE = "SCRATCHNMT_CACHE"


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_dir("scratchnmt")).expanduser()
