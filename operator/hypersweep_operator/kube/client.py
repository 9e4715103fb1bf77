"""The HTTP client for all requests to the API server: plain JSON, a timeout, a cap on concurrency, back-off on 429."""

import asyncio
import json
import os
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, Self, cast
from urllib.parse import urlencode

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client.configuration import Configuration

from hypersweep_operator.api.backoff import Backoff
from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube.proxy import proxy_for

Json = dict[str, Any]
Query = Mapping[str, str | int] | Sequence[tuple[str, str]]

_TIMEOUT = 20.0
_CONCURRENCY = 16
_TRIES_WHEN_BUSY = 6
_WHEN_BUSY = Backoff(first=0.2, longest=10.0)
_LIST_CHUNK = 500
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Kubeconfig(NamedTuple):
    files: str
    context: str


class ApiError(Exception):
    """`status` is 0 when no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the request surely had no effect. After any other error it may have been carried out."""
        return 400 <= self.status < 500


class Api:
    def __init__(self, configuration: Configuration, namespace: str, kubeconfig: Kubeconfig | None = None) -> None:
        self.configuration = configuration
        self.namespace = namespace
        """The default namespace of the kubeconfig's context, or the pod's own."""
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        proxy = configuration.proxy or proxy_for(configuration.host)
        self._route: dict[str, Any] = {"proxy": proxy, "server_hostname": configuration.tls_server_name}
        self._route["ssl"] = _tls(configuration)
        self._kubeconfig, self._logging_in = kubeconfig, asyncio.Lock()
        self._slots = asyncio.Semaphore(_CONCURRENCY)
        self._timeout = _TIMEOUT
        self._before_writing: Callable[[], Awaitable[None]] | None = None

    @classmethod
    async def connect(cls, context: str | None = None) -> Self:
        """Uses the kubeconfig or, in a pod that has none, the pod's service account. Raises UserError."""
        configuration = Configuration()
        files = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        has_file = any(os.path.exists(each) for each in files.split(os.pathsep))
        if not has_file and "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise UserError(f"There is no kubeconfig at {files}: set KUBECONFIG.")
        loaders: Any = config
        try:
            if not has_file:
                loaders.load_incluster_config(configuration)
                return cls(configuration, _OWN_NAMESPACE.read_text().strip())
            loader = await loaders.load_kube_config(files, context, configuration, persist_config=False)
            chosen = loader.current_context
            namespace = chosen["context"].get("namespace") or "default"
            return cls(configuration, namespace, Kubeconfig(files, chosen["name"]))
        except Exception as error:  # The loader passes on whatever YAML, TLS or a login plugin raises.
            raise UserError(f"Cannot use the kubeconfig {files}: {' '.join(str(error).split())}") from None

    def with_own_limit(
        self, *, timeout: float = _TIMEOUT, before_writing: Callable[[], Awaitable[None]] | None = None
    ) -> Self:
        """A client that shares these connections but has its own cap on concurrent requests.

        Each kind of request gets one, so that a Lease renewal, for example, never queues behind journal writes.
        """
        client = copy(self)
        client._slots = asyncio.Semaphore(_CONCURRENCY)
        client._timeout, client._before_writing = timeout, before_writing
        return client

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str) -> Json:
        return await self.call("GET", path)

    async def items(self, path: str, selector: str = "", *, at_once: int = _LIST_CHUNK) -> AsyncIterator[Json]:
        """One consistent listing, fetched in chunks."""
        query: dict[str, str | int] = {"limit": at_once, "labelSelector": selector}
        while True:
            chunk = await self.call("GET", path, query=query)
            for item in chunk["items"]:
                yield item
            if not chunk["metadata"].get("continue"):
                return
            query["continue"] = chunk["metadata"]["continue"]

    async def watch(self, path: str, query: Mapping[str, str | int], seconds: int = 300) -> AsyncIterator[Json]:
        """The events of one watch, which the server ends after `seconds`. Raises ApiError."""
        url = self._url(path, {**query, "watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": seconds})
        timeout = aiohttp.ClientTimeout(total=seconds + self._timeout)
        try:
            headers = await self._headers("application/json")
            async with self._session.get(url, headers=headers, timeout=timeout, **self._route) as response:
                if response.status != 200:
                    raise ApiError(response.status, f"{path} answered {response.status}")
                unread = b""
                async for chunk in response.content.iter_any():
                    *lines, unread = (unread + chunk).split(b"\n")
                    for line in lines:
                        yield json.loads(line)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ApiError(0, str(error) or type(error).__name__) from None

    async def call(
        self, method: str, path: str, body: object = None, *, query: Query = (), media: str = "application/json"
    ) -> Json:
        """Raises ApiError."""
        for tries in range(1, _TRIES_WHEN_BUSY + 1):
            async with self._slots:
                if method != "GET" and self._before_writing is not None:
                    await self._before_writing()
                used = self._route["ssl"]
                status, data, retry_after = await self._send(method, self._url(path, query), body, media)
                if status == 401 and await self._log_in_again(used):
                    status, data, retry_after = await self._send(method, self._url(path, query), body, media)
            if status != 429 or tries == _TRIES_WHEN_BUSY:
                break
            wait = min(max(retry_after, _WHEN_BUSY.after(tries)), _WHEN_BUSY.longest)
            await asyncio.sleep(wait * random.uniform(1, 1.5))
        try:
            reply: Json = json.loads(data)
        except ValueError:
            raise ApiError(status if status >= 400 else 0, data[:200].decode(errors="replace")) from None
        if status >= 300:
            raise ApiError(status, str(reply.get("message", status)))
        return reply

    @asynccontextmanager
    async def stream(self, path: str, query: Query) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Opens a WebSocket, as for a pod's `exec`. The first byte of each message names its stream, such as stdout."""
        try:
            async with self._session.ws_connect(
                self._url(path, query),
                headers=await self._headers("application/json"),
                protocols=["v4.channel.k8s.io"],
                **self._route,
            ) as socket:
                yield socket
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, f"{path} answered {error.status}") from None
        except aiohttp.ClientError as error:
            raise ApiError(0, str(error)) from None

    async def token(self) -> str | None:
        """The Authorization header's value, which the client library keeps fresh."""
        bearer = (await self.configuration.auth_settings()).get("BearerToken")
        return bearer["value"].strip() if bearer and bearer["value"] else None

    async def _log_in_again(self, refused: ssl.SSLContext) -> bool:
        """Reads the kubeconfig again, which runs its login plugin. The tokens of the clouds expire within an hour.

        Each login makes a new TLS context, so `refused` shows whether another request has already logged in.
        """
        async with self._logging_in:
            if self._route["ssl"] is not refused or self._kubeconfig is None:
                return self._kubeconfig is not None
            fresh, loaders = Configuration(), cast(Any, config)
            try:
                await loaders.load_kube_config(*self._kubeconfig, fresh, persist_config=False)
                tls = _tls(fresh)
            except Exception:  # As in `connect`. The refusal then reaches the user, who is told to log in.
                return False
            # If the context has been pointed at another cluster, its credentials are not for this one.
            if fresh.host != self.configuration.host:
                return False
            self.configuration.api_key, self._route["ssl"] = fresh.api_key, tls
            return True

    async def _send(self, method: str, url: str, body: object, media: str) -> tuple[int, bytes, float]:
        try:
            async with asyncio.timeout(self._timeout):
                headers, data = await self._headers(media), None if body is None else json.dumps(body)
                async with self._session.request(method, url, headers=headers, data=data, **self._route) as response:
                    wait = response.headers.get("Retry-After", "")
                    return response.status, await response.read(), float(wait) if wait.isdecimal() else 0
        except TimeoutError:
            raise ApiError(0, f"no answer within {self._timeout:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(0, str(error) or type(error).__name__) from None

    async def _headers(self, media: str) -> dict[str, str]:
        token = await self.token()
        headers = {"Content-Type": media, "User-Agent": "hypersweep"}
        return headers | ({"Authorization": token} if token else {})

    def _url(self, path: str, query: Query) -> str:
        return f"{self.configuration.host.rstrip('/')}{path}{'?' if query else ''}{urlencode(query)}"


def _tls(configuration: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Python 3.13 demands certificate extensions that the authorities of older clusters lack. kubectl does not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
