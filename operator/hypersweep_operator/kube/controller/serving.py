"""The operator's main loop: it serves agents and metrics, and runs sweeps while it holds the Lease."""

import asyncio
import contextlib
import gc
import logging
import signal
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler
from threadpoolctl import threadpool_limits

from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube.auth.certificate import Certificate, stored_certificate
from hypersweep_operator.kube.auth.metrics_access import MetricsAccess
from hypersweep_operator.kube.auth.tokens import Tokens
from hypersweep_operator.kube.client import Api, ApiError
from hypersweep_operator.kube.controller.controller import Controller
from hypersweep_operator.kube.controller.lease import Lease
from hypersweep_operator.kube.controller.releases import holder_name
from hypersweep_operator.kube.controller.supervisor import Shared
from hypersweep_operator.kube.controller.watching import watch
from hypersweep_operator.kube.journal import throttle
from hypersweep_operator.kube.pods.builder import Contact
from hypersweep_operator.runtime import endpoint
from hypersweep_operator.runtime.metrics import Metrics
from hypersweep_operator.runtime.runner import Runner

GC_THRESHOLDS = 1_000, 3, 300
_LEASE_TIMEOUT = 5.0
_LOADING_SECONDS, _LOADING_CHECK_SECONDS = 12.0, 0.2

_log = logging.getLogger(__name__)
_peer: ContextVar[str | None] = ContextVar("peer", default=None)


@dataclass(frozen=True, slots=True)
class Settings:
    namespace: str
    name: str
    """The name of the operator's Service, Lease and Secret."""
    pod: str
    watched: tuple[str, ...]
    """The namespaces to watch. Empty means all."""
    host: str
    """Where pods reach the operator."""
    bind: str | None
    port: int
    metrics_port: int


class _LeaseLost(Exception):
    pass


class Operator:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._lease = Lease(api.with_own_limit(timeout=_LEASE_TIMEOUT), settings.namespace, settings.name, settings.pod)
        self._audience = f"{settings.name}.{settings.namespace}.hypersweep.dev"
        self._tokens = Tokens(api.with_own_limit(), self._audience)
        self._metrics = Metrics()
        self._metrics_access = MetricsAccess(api.with_own_limit(), settings.namespace, settings.name)
        self._controller: Controller | None = None
        self._stop = asyncio.Event()

    async def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        self._handle_signals()
        try:
            async with asyncio.TaskGroup() as tasks:
                working = tasks.create_task(self._work())
                await self._stop.wait()
                working.cancel()
        except* (UserError, OSError) as errors:
            raise errors.exceptions[0] from None
        finally:
            await self._lease.release()

    def _handle_signals(self) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, self._stop.set)

    async def _work(self) -> None:
        settings = self._settings
        monitoring = web.Application()
        monitoring.add_routes(
            [web.get("/metrics", self._scrape), web.get("/healthz", _alive), web.get("/readyz", self._ready)]
        )
        trials = endpoint.application(self._admit)
        trials.middlewares.append(_note_peer)
        certificate = await self._certificate()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        contact = Contact(f"https://{host}:{settings.port}", self._audience, certificate.authority)
        # Callers bring bearer tokens to both ports, so both speak TLS.
        tls = certificate.server_context()
        async with (
            _listening(monitoring, settings.bind, settings.metrics_port, tls),
            _listening(trials, settings.bind, settings.port, tls),
        ):
            while True:
                await self._lease.acquire()
                await self._lead(contact)

    async def _certificate(self) -> Certificate:
        settings = self._settings
        while True:
            try:
                return await stored_certificate(self._api, settings.namespace, settings.name, settings.host)
            except ApiError as error:
                # Helm may still be making the Secret or the Role.
                _log.warning("Cannot use the Secret %s/%s: %s", settings.namespace, settings.name, error)
                await asyncio.sleep(2)

    async def _lead(self, contact: Contact) -> None:
        _log.info("%s holds the Lease.", self._lease.identity)
        shared = Shared(
            self._api.with_own_limit(before_writing=self._lease.wait_until_held),
            self._api.with_own_limit(before_writing=self._lease.wait_until_held),
            holder_name(self._settings.namespace, self._settings.name, self._lease.identity),
            contact,
            throttle.Throttle(throttle.JOURNAL_BYTES_PER_SECOND),
            throttle.Throttle(throttle.STATUS_BYTES_PER_SECOND),
            self._metrics,
        )
        try:
            async with asyncio.TaskGroup() as tasks:
                self._controller = controller = Controller(shared, self._settings.watched, tasks)
                self._metrics.leader.set(1)
                tasks.create_task(controller.keep_listing())
                tasks.create_task(shared.view.follow(self._api.with_own_limit()))
                tasks.create_task(watch(self._api, controller, self._settings.watched, self._handle_signals))
                try:
                    await self._lease.keep()
                finally:
                    self._controller = None
                    self._metrics.leader.set(0)
                    self._metrics.pools = tuple
                    controller.close()
                raise _LeaseLost
        except* _LeaseLost:
            _log.warning("Another operator has taken the Lease.")

    async def _admit(self, sweep: str, worker: int, token: str) -> Runner:
        caller = await self._tokens.caller(token, _peer.get())
        # An agent that is turned away backs off for seconds, so one whose sweep is being loaded is kept waiting.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOADING_SECONDS):
                while self._controller is not None:
                    await self._controller.until_settled(sweep)
                    with contextlib.suppress(web.HTTPServiceUnavailable):
                        if self._controller is not None:
                            return self._controller.runner_for(sweep, worker, caller)
                    await asyncio.sleep(_LOADING_CHECK_SECONDS)
        if self._controller is None:
            raise web.HTTPServiceUnavailable(text="This operator does not hold the Lease.")
        return self._controller.runner_for(sweep, worker, caller)

    async def _scrape(self, request: web.Request) -> web.StreamResponse:
        await self._metrics_access.check(request.headers.get("Authorization", ""), request.remote)
        return await make_aiohttp_handler(self._metrics.registry)(request)

    async def _ready(self, request: web.Request) -> web.Response:
        """Only the holder of the Lease is ready, so that the Service sends agents to it."""
        return web.Response(text="ok") if self._controller else web.Response(status=503, text="Waiting for the Lease.")


def serve(settings: Settings) -> None:
    # A garbage collection blocks all requests. The young generations are kept small, so that theirs are short. A full
    # one visits every trial, and is made rare: by default one replay triggers dozens.
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    # asyncio gives each TLS connection a buffer of 256 KiB, and each worker has two connections.
    SSLProtocol.max_size = 32 * 1024
    # A sampler's matrices are small, and idle BLAS threads spin.
    threadpool_limits(1)
    asyncio.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    api = await Api.connect()
    try:
        await Operator(api, settings).run()
    finally:
        await api.close()


async def _alive(request: web.Request) -> web.Response:
    """An answer shows that the event loop is not stuck. If one of the operator's own tasks dies, the process exits."""
    return web.Response(text="ok")


@web.middleware
async def _note_peer(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    _peer.set(request.remote)
    return await handler(request)


@contextlib.asynccontextmanager
async def _listening(app: web.Application, bind: str | None, port: int, tls: ssl.SSLContext) -> AsyncIterator[None]:
    server = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await server.setup()
    try:
        await web.TCPSite(server, bind, port, ssl_context=tls, backlog=1024).start()
        yield
    finally:
        await server.cleanup()
