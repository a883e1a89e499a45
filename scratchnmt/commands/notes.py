"""`scratchnmt notes`."""

import webbrowser

import click

from scratchnmt.commands.output import writing


@click.command()
@click.argument("name", required=False)
@click.option(
    "--language",
    type=click.Choice(["en", "zh"]),
    default="en",
    help="zh gives the notes that a model has translated into Chinese.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="PAGE.html",
    help="Write the page to this file, and open no browser.",
)
def command(name: str | None, language: str, output: str | None) -> None:
    """Read a derivation note in a browser, with its mathematics and figures.

    NAME is a note's number or name, such as 4 or lstm. With no NAME, list the notes. The page is
    one file that holds all the notes, and works offline.
    """
    from scratchnmt.study.notes import catalogue

    first = catalogue.in_language(
        catalogue.CONTENTS if name is None else catalogue.find(name), language
    )
    if name is None and output is None:
        for note in sorted(first.parent.glob("[0-9]*.md")):
            click.echo(f"{note.stem[3:]:<22}{catalogue.title(note)}")
        click.echo("To read one: scratchnmt notes NAME", err=True)
        return

    from scratchnmt.cache import cache_folder
    from scratchnmt.study.notes.book import book

    page = book(first)
    if output is not None:
        with writing(output) as file:
            file.write(page)
        return
    path = cache_folder().resolve() / "notes.html"
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as file:
        file.write(page)
    click.echo(path)
    if not webbrowser.open(path.as_uri()):
        click.echo("No browser could be started here. Open that file in one.", err=True)
