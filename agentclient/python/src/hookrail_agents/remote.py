"""Serves a `remote` hook from a plain or an async function. See docs/remote-hooks.md."""

import asyncio
import contextlib
import hmac
import inspect
import json
import re
import threading
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self, TypeAlias, Unpack
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.aio.msg import Msg

from ._blocking import background, complete, resolve
from ._event import MAX_EVENT_BYTES
from ._nats import connect
from ._retry import Failure
from ._sender import log
from ._settings import Connection, Endpoint
from ._types import Decision, Point, Value
from ._values import PLAIN

__all__ = ["Event", "Server", "answer", "deny", "pause", "serve"]

# The worker adds a few attributes to an event that may be at the limit.
_MAX_BODY = MAX_EVENT_BYTES + (64 << 10)
_MAX_RUNNING = 256


@dataclass
class Event:
    """What a hook is asked about. To change the call, edit `data`, which is as docs/protocol.md describes it."""

    point: Point
    tenant: str
    agent: str
    id: str
    idempotency_key: str
    data: dict[str, Value]


_Hook: TypeAlias = Callable[[Event], Decision | Awaitable[Decision | None] | None]


def deny(reason: str, code: str = "policy") -> Decision:
    """The model and the record get `reason`, so keep the event's content out of it."""
    return {"verdict": "deny", "reason": reason, "code": code}


def answer(output: Value) -> Decision:
    """Stands in for the call, or replaces its result."""
    return {"verdict": "handled", "result": {"output": output}}


def pause(url: str, message: str) -> Decision:
    """Pauses the run until its user has been to `url`."""
    return {"verdict": "handled", "interrupt": {"kind": "url", "url": url, "message": message}}


def serve(hook: _Hook, url: str = "http://127.0.0.1:8090", *, subject: str = "", **connection: Unpack[Connection]) -> None:
    """Answers until it is interrupted. The arguments are those of Server."""
    with Server(hook, url, subject=subject, **connection), contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()


class Server:
    """Answers in the background: at an http:// URL, or on `subject` of the NATS server at `url`.

    `hook` returns None to raise no objection, or what `deny`, `answer` or `pause` give. If it raises, the call is denied.
    With `token`, a request over HTTP needs the header `Authorization: Bearer TOKEN`.
    """

    def __init__(self, hook: _Hook, url: str = "http://127.0.0.1:8090", *, subject: str = "", **connection: Unpack[Connection]):
        endpoint = Endpoint.read(url, connection)
        if endpoint.is_http == bool(subject) or url.lower().startswith("https:"):
            raise ValueError("give an http:// URL to listen at, or a NATS URL and a subject")
        self._listener: _HTTPListener | _NATSListener
        if subject:
            self._listener, self.url = _NATSListener(hook, endpoint, subject), url
        else:
            # Not HOOKRAIL_TOKEN, which signs an agent in at a gateway.
            is_given = connection.get("token") or connection.get("token_file")
            self._listener = _HTTPListener(hook, url, endpoint.connection["token"] if is_given else "")
            self.url = f"http://{urlsplit(url).hostname}:{self._listener.server_port}"

    def close(self) -> None:
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _reply(body: bytes, hook: Callable[[Event], Value], blocking: bool) -> bytes | None:
    """Returns None if the hook failed."""
    try:
        message = json.loads(body)
        sent = {name: json.dumps(member) for name, member in message["data"].items()}
        point = message["type"].removeprefix("io.hookrail.").removesuffix(".v1")
        event = Event(point, message["tenant"], message["agent"], message["id"], message["idempotencykey"], message["data"])
        decision = await resolve(hook(event), blocking)
        if decision is None:
            decision = {"verdict": "continue"}
        if not isinstance(decision, Mapping):
            raise TypeError("a hook must return None, or what deny, answer or pause give")
        if decision["verdict"] != "deny" and "interrupt" not in decision:
            edited = {name: member for name, member in event.data.items() if json.dumps(member, default=repr) != sent.get(name)}
            decision = {"changes": edited, **decision}
        return PLAIN.dumps(decision).encode("utf-8", "backslashreplace")
    except Exception as error:
        # The error's own text could quote the event.
        log.error("the hook raised %s; log at the level DEBUG to see where", type(error).__name__)
        log.debug("the hook's error", exc_info=True)
        return None


class _HTTPListener(ThreadingHTTPServer):
    # A worker opens a connection for each call that it has in flight.
    request_queue_size = 512

    def __init__(self, hook: _Hook, url: str, token: str) -> None:
        address = urlsplit(url)
        super().__init__((address.hostname or "127.0.0.1", 80 if address.port is None else address.port), _HTTPHandler)
        self._hook, self.token, self.running = hook, token, threading.Semaphore(_MAX_RUNNING)
        threading.Thread(target=self.serve_forever, args=(0.05,), name="hookrail hook", daemon=True).start()

    def decide(self, event: Event) -> Value:
        decision: Value = self._hook(event)
        return background.wait(resolve(decision, blocking=False)) if inspect.isawaitable(decision) else decision

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _HTTPHandler(BaseHTTPRequestHandler):
    server: _HTTPListener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def do_POST(self) -> None:
        length, token = self.headers.get("Content-Length", ""), self.server.token
        if token and not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
            return self.send_error(401)
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MAX_BODY:
            return self.send_error(413)
        if not self.server.running.acquire(blocking=False):
            return self.send_error(503)
        try:
            reply = complete(_reply(self.rfile.read(int(length)), self.server.decide, blocking=True))
        finally:
            self.server.running.release()
        if reply is None:
            return self.send_error(500)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        """Hookrail records each call already."""


class _NATSListener:
    def __init__(self, hook: _Hook, endpoint: Endpoint, subject: str) -> None:
        self._hook, self._endpoint, self._subject = hook, endpoint, subject
        self._running: set[asyncio.Task[None]] = set()
        self._lost = asyncio.Event()
        try:
            # The first connection must succeed.
            self._client = background.wait(self._subscribe())
        except Failure as failure:
            raise ConnectionError(str(failure)) from None
        self._reconnecting = background.submit(self._reconnect())

    async def _subscribe(self) -> Client:
        client = await connect(self._endpoint, "hookrail remote hook", self._on_error, self._on_close)
        await client.subscribe(self._subject, queue="hookrail-hook", cb=self._receive)
        # The first ping overtakes the subscription.
        await client.flush()
        await client.flush()
        return client

    async def _reconnect(self) -> None:
        while True:
            await self._lost.wait()
            await asyncio.sleep(0.25)
            with contextlib.suppress(Exception):
                self._client = await self._subscribe()
                if self._client.is_connected:
                    self._lost.clear()

    async def _on_error(self, error: Exception) -> None:
        if "permissions violation" in str(error):
            log.error("%s", error)

    async def _on_close(self) -> None:
        self._lost.set()

    async def _receive(self, message: Msg) -> None:
        # The server does not check a reply subject against the sender's rights.
        if not message.reply.startswith(("_INBOX.", "_INBOX_", "_R_.")):
            return
        if len(self._running) >= _MAX_RUNNING:
            return await self._respond(message, None)
        task = asyncio.create_task(self._answer(message))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _answer(self, message: Msg) -> None:
        await self._respond(message, await _reply(message.data, self._decide, blocking=False))

    async def _decide(self, event: Event) -> Decision | None:
        # A plain function may block, and may itself use a client, so it gets a thread.
        decision = self._hook(event) if inspect.iscoroutinefunction(self._hook) else await asyncio.to_thread(self._hook, event)
        return await resolve(decision, blocking=False)

    async def _respond(self, message: Msg, reply: bytes | None) -> None:
        failed = {"Nats-Service-Error": "the hook failed", "Nats-Service-Error-Code": "500"}
        if reply is None or len(reply) > self._client.max_payload:
            await self._client.publish(message.reply, headers=failed)
        else:
            await self._client.publish(message.reply, reply)

    def close(self) -> None:
        self._reconnecting.cancel()
        background.wait(self._client.close())
