"""`hypersweep trials` and `hypersweep best`."""

import json
from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[str, typer.Option("--output", "-o")]


def trials(sweep: Path, output: Output = "json") -> None:
    """List a sweep's trials."""
    from dataclasses import asdict

    from pydantic.alias_generators import to_camel

    from hypersweep_operator.core import summary
    from hypersweep_operator.local.folder import read_state

    state = read_state(sweep)
    rows = (summary.trial_row(state, trial) for trial in state.trials)
    listed = [asdict(row, dict_factory=lambda pairs: {to_camel(key): value for key, value in pairs}) for row in rows]
    print(json.dumps(listed, indent=2))


def best(sweep: Path, output: Output = "json") -> None:
    """Show a sweep's best trial."""
    from hypersweep_operator.core import summary
    from hypersweep_operator.local.folder import read_state

    found = summary.best(read_state(sweep))
    print("null" if found is None else found.model_dump_json(indent=2))
