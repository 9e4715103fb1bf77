"""`hypersweep import`: convert a Katib or W&B file to a manifest."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def import_file(
    file: Annotated[Path, typer.Argument(help="A Katib Experiment or a W&B sweep file, or - for standard input.")],
    image: Annotated[str | None, typer.Option(help="The image that trials run in. W&B files name none.")] = None,
    name: Annotated[str | None, typer.Option(help="The sweep's name.")] = None,
    program: Annotated[str | None, typer.Option(help="The training script, for a W&B file.")] = None,
    metric: Annotated[str | None, typer.Option(help="The objective, as the script prints it.")] = None,
    direction: Annotated[Literal["maximize", "minimize"] | None, typer.Option(help="Which way is better.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="How many trials may start.")] = None,
    total: Annotated[int | None, typer.Option(min=1, help="The size of the pool.")] = None,
    step_name: Annotated[
        str | None,
        typer.Option(help="The printed number that counts steps, such as epoch. Katib's hyperband needs it."),
    ] = None,
) -> None:
    """Print a manifest for a Katib Experiment or a W&B sweep file."""
    from hypersweep_operator.api.documents import write_document
    from hypersweep_operator.cli.inputs import read_input
    from hypersweep_operator.importers.convert import convert
    from hypersweep_operator.importers.source import Options

    options = Options(image, name, program, metric, direction, trials, total, step_name)
    imported = convert(read_input(file), options)
    # As bytes, because a manifest is UTF-8 whatever the terminal is.
    typer.echo("---\n".join(map(write_document, imported.manifests)).encode(), nl=False)
    for warning in imported.warnings:
        typer.echo(f"warning: {warning}", err=True)
