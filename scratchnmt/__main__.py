"""The `scratchnmt` command, which `python -m scratchnmt` and cli.py run too."""

import gc
import sys


def main() -> None:
    gc.set_threshold(50_000)  # the start makes many objects and little garbage
    try:
        from scratchnmt import commands

        commands.main(prog_name="scratchnmt")
    except KeyboardInterrupt:  # during start-up, before click is there to see it
        sys.exit(130)


if __name__ == "__main__":
    main()
