"""How many cores a container may keep busy. Linux shows it all of the machine's."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def cpu_quota(root: Path = Path("/")) -> int | None:
    """The tightest limit of this process's control groups, rounded up. None if there is none."""
    quotas = []
    for folder in _groups(root):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:  # versions 2 and 1
            with suppress(OSError, ValueError):  # no limit is written as "max", or as -1
                time, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                quotas += [math.ceil(time / period)] if time > 0 else []
    return min(quotas, default=None)


def _groups(root: Path) -> Iterator[Path]:
    """With their ancestors. In a container, the process's own group is often mounted as the top."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                yield from (top / group for group in (own, *own.parents))
