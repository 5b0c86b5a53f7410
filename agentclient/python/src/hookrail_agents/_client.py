"""The client. Each asynchronous method and its synchronous twin run the same code; see _blocking.py."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import ParamSpec, Self, TypeVar, Unpack, cast, overload

from ._blocking import complete, iterate
from ._call import Call, R, paused_request
from ._errors import Paused
from ._event import POINTS, Event, refusal
from ._function import ToolFunction
from ._observe import ObserveStats
from ._sender import Sender, current_run
from ._settings import Connection, Endpoint, Settings, read_name, read_run, read_timeout
from ._stream import stream_text
from ._types import Decision, Interrupt, ModelCall, Point, Result, Run, ToolCall, ToolKind, Value
from ._values import PLAIN

P = ParamSpec("P")
T = TypeVar("T")


class Hookrail:
    """Sends an agent's events, over NATS or HTTP as the URL says. Threads, event loops and forked children can share it.

    It connects at the first call, and fails closed: with no answer in `timeout` seconds, a call is denied as `unreachable`.
    `fail_open` lets it go on instead, unchecked and unrecorded, if no service is there to answer.
    `observe_after` sends after events without waiting, so no result is redacted or withheld.
    `hold_streams` keeps all of a streamed reply back until its after event is decided.
    `on_pause` makes calls wait out a pause in place of raising Paused. It is called once for each pause.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        tenant: str | None = None,
        agent: str | None = None,
        timeout: float | None = None,
        fail_open: bool = False,
        observe_after: bool = False,
        hold_streams: bool = False,
        on_pause: Callable[[Interrupt], object] | None = None,
        **connection: Unpack[Connection],
    ) -> None:
        endpoint = Endpoint.read(url, connection)
        tenant, agent = read_name("tenant", tenant, "default", endpoint), read_name("agent", agent, "python", endpoint)
        self._sender = Sender(
            Settings(endpoint, tenant, agent, read_run(), read_timeout(timeout), fail_open, observe_after, hold_streams, on_pause)
        )

    @contextlib.contextmanager
    def run(self, **run: Unpack[Run]) -> Iterator[None]:
        """Gives the calls in a `with` block their run. An inner block adds to an outer one."""
        if unknown := run.keys() - Run.__annotations__.keys():
            raise TypeError(f"a run has no {', '.join(sorted(unknown))}; put members of your own in `context`")
        given = {name: value if name == "context" else str(value) for name, value in run.items() if value is not None}
        token = current_run.set(cast(Run, {**(current_run.get() or {}), **given}))
        try:
            yield
        finally:
            current_run.reset(token)

    @overload
    def tool(self, function: Callable[P, T], /) -> Callable[P, T]: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str = "",
        kind: ToolKind | None = None,
        destructive: bool = False,
        read_only: bool = False,
        paths: Sequence[str] = (),
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...

    def tool(
        self,
        function: Callable[P, T] | None = None,
        /,
        *,
        name: str = "",
        kind: ToolKind | None = None,
        destructive: bool = False,
        read_only: bool = False,
        paths: Sequence[str] = (),
    ) -> Callable[P, T] | Callable[[Callable[P, T]], Callable[P, T]]:
        """Puts the hooks around a plain or an async function. `paths` names the parameters that hold file names."""

        def decorate(function: Callable[P, T]) -> Callable[P, T]:
            template = ToolCall(name or function.__name__, kind=kind, destructive=destructive, read_only=read_only)
            tool = ToolFunction(function, template, [paths] if isinstance(paths, str) else paths)

            async def run(args: tuple[Value, ...], kwargs: dict[str, Value], blocking: bool) -> Value:
                receiver, request = tool.describe(args, kwargs)
                call = await Call(self._sender, request, blocking).begin()
                return await call.run(functools.partial(tool.invoke, receiver))

            async def async_wrapper(*args: Value, **kwargs: Value) -> Value:
                return await run(args, kwargs, blocking=False)

            def wrapper(*args: Value, **kwargs: Value) -> Value:
                return complete(run(args, kwargs, blocking=True))

            wrapped = functools.wraps(function)(async_wrapper if inspect.iscoroutinefunction(function) else wrapper)
            vars(wrapped)["_hookrail_tool"] = tool
            return cast(Callable[P, T], wrapped)

        return decorate if function is None else decorate(function)

    def resume(self, paused: Paused, tool: Callable[..., T], /, **arguments: Value) -> T:
        """Goes on with a paused call of a `@hooks.tool` function. Await the result if that is async.

        A stored pause holds its arguments as JSON. Give `arguments` to have them in their own types again;
        the content is always the stored one.
        """
        function: ToolFunction | None = getattr(tool, "_hookrail_tool", None)
        request = paused_request(paused)
        if function is None or not isinstance(request, ToolCall) or request.name != function.template.name:
            raise ValueError("this is not a pause of that tool; it must be the function that `hooks.tool` returned")
        if arguments:
            request.args = {
                name: PLAIN.restore(arguments[name], value) if name in arguments else value
                for name, value in request.args.items()
            }
        invoke: Callable[[Value], Value] = functools.partial(function.invoke, (tool.__self__,) if inspect.ismethod(tool) else ())

        async def run(blocking: bool) -> Value:
            return await (await Call.resume(self._sender, paused, blocking, request)).run(invoke)

        return cast(T, run(blocking=False) if inspect.iscoroutinefunction(tool) else complete(run(blocking=True)))

    def call(self, request: R | Paused, function: Callable[[R], Value]) -> Result:
        """Puts the hooks around a ToolCall, a ModelCall or a Handoff, or resumes one that paused.

        `function` gets the request as the hooks left it. Raises Denied, Paused, or the function's own error.
        """
        return complete(self._call(request, function, blocking=True))

    async def acall(self, request: R | Paused, function: Callable[[R], Awaitable[Value] | Value]) -> Result:
        return await self._call(request, function, blocking=False)

    async def _call(self, request: R | Paused, function: Callable[[R], Value], blocking: bool) -> Result:
        call = await self._begin(request, blocking)
        return call.result(await call.run(function))

    async def _begin(self, request: R | Paused, blocking: bool) -> Call[R]:
        if isinstance(request, Paused):
            return cast(Call[R], await Call.resume(self._sender, request, blocking))
        return await Call(self._sender, request, blocking).begin()

    def stream(self, request: ModelCall | Paused, function: Callable[[ModelCall], Iterable[str]]) -> Generator[str, None, None]:
        """As `call`, for a reply that comes in pieces of text. They are passed on as soon as the hooks allow."""
        return iterate(self._stream(request, function, blocking=True))

    def astream(
        self, request: ModelCall | Paused, function: Callable[[ModelCall], AsyncIterable[str]]
    ) -> AsyncGenerator[str, None]:
        return self._stream(request, function, blocking=False)

    async def _stream(
        self, request: ModelCall | Paused, function: Callable[[ModelCall], Iterable[str] | AsyncIterable[str]], blocking: bool
    ) -> AsyncGenerator[str, None]:
        if not isinstance(paused_request(request) if isinstance(request, Paused) else request, ModelCall):
            raise ValueError("only a model call can be streamed")
        async with contextlib.aclosing(stream_text(await self._begin(request, blocking), function)) as pieces:
            async for piece in pieces:
                yield piece

    def decide(self, point: Point, data: Mapping[str, Value], *, event_id: str = "") -> Decision:
        """Sends one event, and returns its decision for the caller to act on. Every failure comes back as a denial."""
        return complete(self._decide(point, data, event_id, blocking=True))

    async def adecide(self, point: Point, data: Mapping[str, Value], *, event_id: str = "") -> Decision:
        return await self._decide(point, data, event_id, blocking=False)

    async def _decide(self, point: Point, data: Mapping[str, Value], event_id: str, blocking: bool) -> Decision:
        event = self._event(point, data, event_id)
        return await self._sender.decide(event, blocking) if isinstance(event, Event) else event

    def observe(self, point: Point, data: Mapping[str, Value], *, event_id: str = "") -> bool:
        """Queues an event whose decision the caller will not act on. Returns at once, with False if it was dropped."""
        event = self._event(point, data, event_id)
        return isinstance(event, Event) and self._sender.observe(event)

    def _event(self, point: Point, data: Mapping[str, Value], event_id: str) -> Event | Decision:
        if point not in POINTS:
            raise ValueError(f"the point must be one of {', '.join(POINTS)}")
        try:
            members = {name: PLAIN.dumps(value) for name, value in {"run": self._sender.run(), **data}.items()}
        except Exception as error:
            return refusal(point, error)
        return self._sender.event(point, members, event_id)

    @property
    def observe_stats(self) -> ObserveStats:
        return self._sender.observed.stats()

    def close(self) -> None:
        """Sends what is queued, for up to `timeout`, and closes the connections. It also runs when the process exits."""
        self._sender.close()

    async def aclose(self) -> None:
        await self._sender.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __deepcopy__(self, _: object) -> Self:
        # Frameworks copy agents, with all that they hold.
        return self
