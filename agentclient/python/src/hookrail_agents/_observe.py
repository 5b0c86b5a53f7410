"""The queue of events whose decisions the caller does not wait for."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ._blocking import background
from ._event import REFUSED, TRANSIENT, Event
from ._types import Decision

_MAX_EVENTS, _MAX_BYTES, _SENDERS = 4096, 64 << 20, 16
_RETRY_FOR, _BACKOFF = 60.0, 0.25


@dataclass
class ObserveStats:
    queued: int = 0
    """Waiting, or on their way."""
    delivered: int = 0
    """Decided and recorded."""
    dropped: int = 0
    """Found the queue full or the client closed."""
    failed: int = 0
    """Refused as invalid, or not taken by a worker within a minute or before the client closed."""


class ObserveQueue:
    def __init__(self) -> None:
        # Reentrant, as the garbage collector may close a stream, which adds its after event, at any moment.
        self._lock = threading.RLock()
        self._senders = asyncio.Semaphore(_SENDERS)
        self._pending: set[concurrent.futures.Future[bool]] = set()
        self._stats, self._bytes, self._closed = ObserveStats(), 0, False
        self._idle = threading.Condition(self._lock)

    def stats(self) -> ObserveStats:
        with self._lock:
            return replace(self._stats, queued=len(self._pending))

    def add(self, event: Event, decide: Callable[[Event], Awaitable[Decision]]) -> bool:
        size = sum(map(len, event.data.values()))
        with self._lock:
            if self._closed or len(self._pending) >= _MAX_EVENTS or self._bytes + size > _MAX_BYTES:
                self._stats.dropped += 1
                return False
            self._bytes += size
            future = background.submit(self._deliver(event, decide))
            self._pending.add(future)
        future.add_done_callback(lambda done: self._finish(done, size))
        return True

    async def _deliver(self, event: Event, decide: Callable[[Event], Awaitable[Decision]]) -> bool:
        async with self._senders:
            deadline = time.monotonic() + _RETRY_FOR
            while time.monotonic() < deadline:
                decision = await decide(event)
                # An event that reached a hook is recorded, whatever became of the hook.
                if decision.get("code") not in TRANSIENT or decision.get("hook"):
                    return decision.get("code") not in REFUSED
                await asyncio.sleep(_BACKOFF)
        return False

    def _finish(self, future: concurrent.futures.Future[bool], size: int) -> None:
        with self._lock:
            self._pending.remove(future)
            self._bytes -= size
            if not future.cancelled() and not future.exception() and future.result():
                self._stats.delivered += 1
            else:
                self._stats.failed += 1
            self._idle.notify_all()

    def close(self, timeout: float) -> int:
        """Waits for the queued events, and returns how many of them were not delivered."""
        with self._lock:
            self._closed, failed_before = True, self._stats.failed
            self._idle.wait_for(lambda: not self._pending, timeout)
            for future in list(self._pending):
                future.cancel()
            return self._stats.failed - failed_before + len(self._pending)
