"""`hypersweep watch`: follow a running sweep."""

import typer

from hypersweep_operator.cli.options import Context, Namespace, SweepName


def watch(sweep: SweepName, namespace: Namespace = None, context: Context = None) -> None:
    """Follow a sweep until it ends: its budgets, its leaders, and who holds which GPUs."""
    from hypersweep_operator.cli.progress import Display
    from hypersweep_operator.client.lookup import find_source
    from hypersweep_operator.client.polling import follow

    with Display() as display:
        records_seen = None
        for snapshot in follow(find_source(sweep, namespace, context)):
            if snapshot.at_rest:
                break
            display.note(snapshot.notes or [f"Waiting for {snapshot.name} to start."] * (snapshot.state is None))
            if snapshot.state is not None:
                display.update(snapshot.state, () if records_seen is None else snapshot.records[records_seen:])
                display.draw(snapshot.state, snapshot.now)
            records_seen = len(snapshot.records)
        display.conclude(snapshot.started())
        display.note(snapshot.notes)
    if snapshot.status.phase != "Succeeded":
        raise typer.Exit(1)
