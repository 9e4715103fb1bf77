"""The list of commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from hypersweep_operator.api.base import UserError
from hypersweep_operator.cli import init, results, run, validate
from hypersweep_operator.cli.importers.command import import_file

app = typer.Typer(
    help="Elastic hyperparameter search: the best model that a pool of GPUs can train by a deadline.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(init.init)
app.command()(validate.validate)
app.command("import")(import_file)
app.command()(init.schema)
app.command()(run.run)
app.command()(results.trials)
app.command()(results.best)


def main() -> None:
    try:
        app(prog_name="hypersweep")
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else str(error))
