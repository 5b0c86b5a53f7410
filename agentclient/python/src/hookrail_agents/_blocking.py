"""Runs the one asynchronous implementation for synchronous callers.

With `blocking` set, the client's coroutines block the thread where they would otherwise suspend. They
then run to their end in one step, in the caller's own thread and context, with or without an event loop.
"""

import asyncio
import contextvars
import inspect
import os
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar, cast

T = TypeVar("T")


def complete(awaitable: Awaitable[T]) -> T:
    steps = awaitable.__await__()
    try:
        next(steps)
    except StopIteration as done:
        return cast(T, done.value)
    steps.close()
    raise RuntimeError("a synchronous call cannot wait for the event loop")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield complete(anext(items))
    except StopAsyncIteration:
        pass
    finally:
        complete(items.aclose())


async def each(items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T, None]:
    """Iterates over either kind of stream, and closes it."""
    try:
        if isinstance(items, AsyncIterable):
            async for item in items:
                yield item
        else:
            for item in items:
                yield item
    finally:
        if close := getattr(items, "aclose", None) or getattr(items, "close", None):
            await resolve(close(), blocking=False)


async def resolve(value: T | Awaitable[T], blocking: bool) -> T:
    """Waits for what a user's function returned, if it is awaitable."""
    if not inspect.isawaitable(value):
        return value
    if not blocking:
        return cast(T, await value)
    if inspect.iscoroutine(value):
        value.close()
    # Awaited later, the function would run outside its hooks.
    raise TypeError("a synchronous call was given an async function; use acall, or define the tool with `async def`")


async def sleep(seconds: float, blocking: bool) -> None:
    if blocking:
        time.sleep(seconds)  # noqa: ASYNC251
    else:
        await asyncio.sleep(seconds)


class _BackgroundLoop:
    """One event loop for each process, for synchronous NATS calls and observed events."""

    def __init__(self) -> None:
        self._by_process: dict[int, asyncio.AbstractEventLoop] = {}

    def submit(self, coroutine: Coroutine[object, object, T]) -> Future[T]:
        loop = self._by_process.get(os.getpid()) or self._start()
        # An empty context, so that the loop's tasks keep nothing of the caller alive.
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, coroutine, loop)

    def wait(self, coroutine: Coroutine[object, object, T]) -> T:
        future = self.submit(coroutine)
        try:
            return future.result()
        except BaseException:
            future.cancel()
            raise

    def _start(self) -> asyncio.AbstractEventLoop:
        # No lock, as one that is held during a fork is held in the child for ever.
        new = asyncio.new_event_loop()
        loop = self._by_process.setdefault(os.getpid(), new)
        if loop is new:
            threading.Thread(target=loop.run_forever, name="hookrail", daemon=True).start()
        else:
            new.close()
        return loop


background = _BackgroundLoop()
