"""The arguments shared by the commands that read a sweep."""

from glob import escape, glob
from pathlib import PurePath
from typing import Annotated

import typer


def complete_sweep(incomplete: str) -> list[str]:
    """Completes only run folders, because asking a slow cluster would hang the shell."""
    start = escape(incomplete)
    patterns = (f"{start}*/journal.jsonl", f"{start}*/*/journal.jsonl")
    return sorted(journal.removesuffix(f"/{PurePath(journal).name}") for each in patterns for journal in glob(each))


SweepName = Annotated[
    str,
    typer.Argument(
        metavar="SWEEP", help="A run folder, or the name of a sweep in the cluster.", autocompletion=complete_sweep
    ),
]
TrialName = Annotated[str, typer.Argument(metavar="TRIAL", help="A trial's id, or best.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="The sweep's namespace. By default, the context's.")
]
Context = Annotated[
    str | None, typer.Option("--context", help="A context of your kubeconfig. By default, the current.")
]
