"""`python cli.py train ...` runs the `scratchnmt` command from a checkout."""

from scratchnmt.__main__ import main

if __name__ == "__main__":
    main()
