"""`hypersweep watch`."""

import typer

from hypersweep_operator.cli.options import Context, Namespace, SweepName


def watch(sweep: SweepName, namespace: Namespace = None, context: Context = None) -> None:
    """Follow a sweep until it ends: its budgets, its leaders, and who holds which GPUs."""
    from hypersweep_operator.cli.progress import Display
    from hypersweep_operator.client.finding import find_source
    from hypersweep_operator.client.following import follow

    with Display() as display:
        heard = None
        for snapshot in follow(find_source(sweep, namespace, context)):
            if snapshot.at_rest:
                break
            display.note(snapshot.notes or [f"Waiting for {snapshot.name} to start."] * (snapshot.state is None))
            if snapshot.state is not None:
                display.hear(snapshot.state, () if heard is None else snapshot.records[heard:])
                display.draw(snapshot.state, snapshot.now)
            heard = len(snapshot.records)
        display.conclude(snapshot.started())
        display.note(snapshot.notes)
    if snapshot.status.phase != "Succeeded":
        raise typer.Exit(1)
