"""`hypersweep init` and `hypersweep schema`: help with writing a manifest."""

import json
from pathlib import Path
from typing import Annotated

import typer


def init(
    file: Annotated[Path | None, typer.Argument(help="A new file to write. By default, standard output.")] = None,
) -> None:
    """Write a commented manifest to start from."""
    from hypersweep_operator.api.base import UserError

    text = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    if file is None or str(file) == "-":
        typer.echo(text, nl=False)
        return
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text.replace("sweep.yaml", " ".join(str(file).split())))
    except OSError as error:
        raise UserError(f"Cannot create {file}: {error.strerror}.") from None
    typer.echo(f"Wrote {file}. Set its metric, parameters, image and command.", err=True)


def schema() -> None:
    """Print the JSON Schema of a manifest, for editors."""
    from hypersweep_operator.api.schema import editor_schema

    typer.echo(json.dumps(editor_schema(), indent=2))
