"""The connections of one client in one process. A connection belongs to its event loop, so each loop has its own."""

import asyncio
import contextlib
import contextvars
import os
from functools import cached_property

from ._blocking import background, complete
from ._event import Event
from ._http import HTTPTransport
from ._nats import NATSTransport
from ._retry import Failure
from ._settings import Settings
from ._types import Decision

_Transport = HTTPTransport | NATSTransport


class Connections:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._is_http, self._pid = settings, settings.endpoint.is_http, os.getpid()
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[_Transport, asyncio.Task[None]]] = {}

    async def exchange(self, event: Event, body: bytes, deadline: float, blocking: bool) -> Decision:
        if not blocking:
            loop = asyncio.get_running_loop()
            transport, _ = self._by_loop.get(loop) or self._open(loop)
            return await transport.exchange(event, body, deadline)
        if self._is_http:
            return await self._blocking_http.exchange(event, body, deadline)
        # The NATS client is asynchronous only.
        return background.wait(self.exchange(event, body, deadline, blocking=False))

    @cached_property
    def _blocking_http(self) -> _Transport:
        return self._new_transport(blocking=True)

    def _new_transport(self, blocking: bool) -> _Transport:
        settings = self._settings
        if not self._is_http:
            return NATSTransport(settings.endpoint, settings.tenant, settings.agent)
        try:
            return HTTPTransport(settings.endpoint, blocking)
        except OSError as error:
            raise Failure(f"the TLS files cannot be read: {error}") from None

    def _open(self, loop: asyncio.AbstractEventLoop) -> tuple[_Transport, asyncio.Task[None]]:
        for closed in [other for other in list(self._by_loop) if other.is_closed()]:
            self._by_loop.pop(closed, None)
        transport = self._new_transport(blocking=False)
        self._by_loop[loop] = transport, loop.create_task(self._close_at_end(transport), context=contextvars.Context())
        return self._by_loop[loop]

    async def _close_at_end(self, transport: _Transport) -> None:
        # asyncio.run cancels every task before it closes its loop.
        loop = asyncio.get_running_loop()
        try:
            await loop.create_future()
        except asyncio.CancelledError:
            self._by_loop.pop(loop, None)
            await transport.close()

    async def close_current_loop(self) -> None:
        if entry := self._by_loop.get(asyncio.get_running_loop()):
            entry[1].cancel()
            await asyncio.wait([entry[1]])

    def close(self) -> None:
        """Does not block on a loop that is running, as the garbage collector calls it from any thread."""
        if self._pid != os.getpid():
            return
        if transport := vars(self).pop("_blocking_http", None):
            complete(transport.close())
        for loop, (_, task) in list(self._by_loop.items()):
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)

    def close_idle_loops(self) -> None:
        """For the process's exit: frameworks' synchronous runners keep a loop that nobody ends."""
        self.close()
        for loop, (_, task) in list(self._by_loop.items()):
            if not loop.is_running():
                with contextlib.suppress(RuntimeError, asyncio.CancelledError):
                    loop.run_until_complete(task)
