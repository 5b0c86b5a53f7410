"""Gets the decision on one event. Every failure comes back as a denial."""

import asyncio
import atexit
import logging
import os
import time
import weakref
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from json.encoder import encode_basestring_ascii as quote

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._connections import Connections
from ._event import MAX_EVENT_BYTES, Event, denial, new_id
from ._observe import ObserveQueue
from ._retry import Failure, Outage
from ._settings import Settings
from ._types import Decision, Point, Run

_MAX_LATENESS = 2.0

log = logging.getLogger("hookrail_agents")
current_run: ContextVar[Run | None] = ContextVar("hookrail_run", default=None)


class Sender:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._closed = settings, False
        self._source = "/" + (settings.agent or "python")
        self._start()
        _senders.add(self)

    def _start(self) -> None:
        self._connections, self.observed = Connections(self.settings), ObserveQueue()
        # This also keeps a parent's connections from being collected in a child, which would take them from the parent.
        weakref.finalize(self, self._connections.close).atexit = False

    def run(self, framework_run: Run | None = None) -> Mapping[str, object]:
        """What `hooks.run` says comes before what the framework knows, and that before HOOKRAIL_RUN."""
        known = {name: value for name, value in framework_run.items() if value} if framework_run else {}
        return {**self.settings.run, **known, **(current_run.get() or {})}

    def event(self, point: Point, data: dict[str, str], event_id: str = "") -> Event:
        settings, attempt_id = self.settings, new_id()
        return Event(settings.tenant, settings.agent, point, event_id or attempt_id, self._source, data, attempt_id, _trace())

    async def decide(self, event: Event, blocking: bool = False, may_fail_open: bool = True) -> Decision:
        timeout = self.settings.timeout
        body = event.encode(timeout)
        if len(body) > MAX_EVENT_BYTES:
            return denial(event.point, "too_large", f"The event was refused: {len(body)} bytes, and the limit is 32 MiB.")
        deadline = time.monotonic() + timeout
        try:
            if self._closed:
                raise Failure("the client is closed")
            return await self._connections.exchange(event, body, deadline, blocking)
        except Failure as failure:
            # A caller whose own event loop was blocked may have an answer that it has not read.
            is_absent = isinstance(failure, Outage) and not self._closed and time.monotonic() < deadline + _MAX_LATENESS
            if is_absent and self.settings.fail_open and may_fail_open:
                log.warning("a call was not checked: %s", failure)
                return {"verdict": "continue", "code": "unreachable", "reason": f"The call was not checked: {failure}."}
            return denial(event.point, "unreachable", f"Hookrail could not check the call: {failure}.")

    def observe(self, event: Event) -> bool:
        observed = replace(event, attributes=event.attributes + '"observe":true,')
        return self.observed.add(observed, partial(self.decide, may_fail_open=False))

    def close(self) -> None:
        if lost := self.observed.close(self.settings.timeout):
            log.warning("%d observed events were not delivered", lost)
        self._closed = True
        self._connections.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)
        await self._connections.close_current_loop()


def _trace() -> str:
    if not trace.get_current_span().get_span_context().is_valid:
        return ""
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return "".join(f'"{name}":{quote(value)},' for name, value in carrier.items())


_senders: weakref.WeakSet[Sender] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for sender in list(_senders):
        sender.close()
        sender._connections.close_idle_loops()


def _restart_all() -> None:
    for sender in list(_senders):
        sender._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
