"""`scratchnmt doctor`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from scratchnmt.doctor.libraries import Finding


@click.command()
def command() -> None:
    """Check this installation, and say what to install.

    Prints versions, BLAS, threads, kernels, GPUs and MPI, and trains a tiny model on each device.
    The exit status is 1 if a library cannot be imported or a device fails to train. Having no
    compiler, no GPU or no MPI is not a failure.
    """
    from scratchnmt.doctor.libraries import installation

    report(installation(), "A library cannot be imported")
    from scratchnmt.doctor.devices import examine  # which needs those libraries

    report(examine(), "Training fails")


def report(findings: Iterable["Finding"], fault: str) -> None:
    failed = []
    for finding in findings:
        click.echo(f"{finding.topic:<11} {finding.text}")
        if not finding.ok:
            failed.append(finding.topic)
    if failed:
        raise click.ClickException(
            f"{fault}: {', '.join(failed)}. Install scratchnmt into a new virtual environment, "
            "and try again."
        )
