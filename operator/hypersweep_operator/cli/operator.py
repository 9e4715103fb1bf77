"""`hypersweep operator`: run the Kubernetes operator."""

from typing import Annotated

import typer


def operator(
    namespace: Annotated[str, typer.Option(envvar="HYPERSWEEP_NAMESPACE", help="The operator's own namespace.")],
    name: Annotated[
        str, typer.Option(envvar="HYPERSWEEP_NAME", help="The name of its Service, Lease and Secret.")
    ] = "hypersweep",
    watch_namespaces: Annotated[
        str, typer.Option(envvar="HYPERSWEEP_WATCH_NAMESPACES", help="Comma-separated. By default, all.")
    ] = "",
    pod_name: Annotated[
        str, typer.Option(envvar="HYPERSWEEP_POD_NAME", help="Lets a restarted container take the Lease at once.")
    ] = "",
    host: Annotated[str, typer.Option(help="Where pods reach it. By default, its Service.")] = "",
    bind: Annotated[str | None, typer.Option(help="The address to listen on. By default, all.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The HTTPS port that trials call.")] = 8443,
    metrics_port: Annotated[
        int, typer.Option(min=1, max=65535, help="For /metrics, /healthz and /readyz, over HTTPS.")
    ] = 8080,
) -> None:
    """Run the operator. The Helm chart does this."""
    import logging
    import secrets

    from hypersweep_operator.kube.controller.serving import Settings, serve

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("hypersweep_operator").setLevel(logging.INFO)
    watched = tuple(dict.fromkeys(watch_namespaces.replace(",", " ").split()))
    pod, host = pod_name or secrets.token_hex(4), host or f"{name}.{namespace}.svc"
    serve(Settings(namespace, name, pod, watched, host, bind, port, metrics_port))
