"""Peak memory to read a synthetic TMX of a million units, and the same text as two plain files.

Needs Linux or macOS.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from large_corpus import RSS_UNIT

READ = """
import sys
from scratchnmt.corpus.reading import DataSpec, read_split
(table,) = read_split(DataSpec(sys.argv[1], "en-fr"), "train")
assert len(table.pairs) == int(sys.argv[2])
"""


def write(folder: Path, units: int) -> None:
    english = [f"This is sentence number {n}, of an ordinary length." for n in range(units)]
    french = [f"Voici la phrase numéro {n}, d'une longueur ordinaire." for n in range(units)]
    (folder / "train.en").write_text("\n".join(english), "utf-8")
    (folder / "train.fr").write_text("\n".join(french), "utf-8")
    with (folder / "all.tmx").open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header srclang="en"/><body>\n')
        for en, fr in zip(english, french):
            file.write(f'<tu>\n<tuv xml:lang="en"><seg>{en}</seg></tuv>\n')
            file.write(f'<tuv xml:lang="fr"><seg>{fr}</seg></tuv>\n</tu>\n')
        file.write("</body></tmx>\n")


@click.command(help=__doc__)
@click.option("--units", type=click.IntRange(1), default=1_000_000)
def main(units: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        if not (child := os.fork()):  # so that the readers do not inherit the writer's peak
            write(folder, units)
            os._exit(0)
        os.waitpid(child, 0)
        for title, path in ("Plain files", folder), ("TMX", folder / "all.tmx"):
            process = subprocess.Popen([sys.executable, "-c", READ, path, str(units)])
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise click.ClickException(f"Reading {path} failed.")
            peak, seconds = usage.ru_maxrss * RSS_UNIT / 1e6, usage.ru_utime + usage.ru_stime
            click.echo(f"{title}: {peak:.0f} MB, {seconds:.1f} s of CPU time")


if __name__ == "__main__":
    main()
