"""techrevati-runtime: `AgentSession(…, hooks=[HookrailHook(hooks)])`."""

from collections.abc import AsyncIterable, AsyncIterator, Callable
from typing import Any

from techrevati.runtime import HookContext, UsageSnapshot

from ._adapter import Adapter
from ._blocking import complete
from ._call import Call, R
from ._client import Hookrail
from ._stream import stream_text
from ._types import Handoff, ModelCall, Run, ToolCall, Usage, Value

__all__ = ["Answered", "HookrailHook"]


class Answered(Exception):
    """A hook gave `output` in the call's place. The runtime has no other way to skip a call."""

    def __init__(self, output: Value) -> None:
        super().__init__("a hook answered in the call's place")
        self.output = output


class HookrailHook:
    """Give each call its own `hook_ctx`, and read `prompt` or `args` from that inside the call's function.

    `usage` is what you give a turn as `estimate_usage`, which the runtime does not show to hooks.
    """

    name = "hookrail"

    def __init__(self, hooks: Hookrail, *, usage: Callable[[Value], UsageSnapshot] | None = None) -> None:
        self._adapter, self._usage = Adapter(hooks), usage

    def stream(self, ctx: HookContext, chunks: Callable[[], AsyncIterable[str]]) -> Callable[[], AsyncIterator[str]]:
        """Wraps the factory for `arun_turn_stream`, which passes each chunk on before any hook runs."""

        async def counted(request: ModelCall) -> AsyncIterator[str]:
            received = []
            async for chunk in chunks():
                received.append(chunk)
                yield chunk
            request.usage = self._count("".join(received))

        return lambda: stream_text(vars(ctx)["_hookrail_model"], counted)

    def before_model(self, ctx: HookContext) -> None:
        complete(self.abefore_model(ctx, blocking=True))

    def after_model(self, ctx: HookContext, result: Value) -> Value:
        return complete(self.aafter_model(ctx, result))

    def before_tool(self, ctx: HookContext) -> None:
        complete(self.abefore_tool(ctx, blocking=True))

    def after_tool(self, ctx: HookContext, result: Value) -> Value:
        return complete(self.aafter_tool(ctx, result))

    def before_handoff(self, ctx: HookContext) -> None:
        complete(self.abefore_handoff(ctx, blocking=True))

    async def abefore_model(self, ctx: HookContext, blocking: bool = False) -> None:
        call = await self._begin(ctx, ModelCall(ctx.model or "unknown", ctx.prompt), blocking)
        ctx.prompt, vars(ctx)["_hookrail_model"] = call.request.prompt, call

    async def aafter_model(self, ctx: HookContext, result: Value) -> Value:
        call: Call[ModelCall] = vars(ctx).pop("_hookrail_model")
        if call.ended:
            return result
        call.request.usage = self._count(result)
        return await call.finish(result)

    async def abefore_tool(self, ctx: HookContext, blocking: bool = False) -> None:
        call = await self._begin(ctx, ToolCall(ctx.tool, ctx.args), blocking)
        ctx.args, vars(ctx)["_hookrail_tool"] = call.request.args, call

    async def aafter_tool(self, ctx: HookContext, result: Value) -> Value:
        call: Call[Any] = vars(ctx).pop("_hookrail_tool")
        return await call.finish(result)

    async def abefore_handoff(self, ctx: HookContext, blocking: bool = False) -> None:
        extra = ctx.extra
        request = Handoff(extra["target_role"], reason=extra["reason"], context=extra["context"], from_agent=ctx.role)
        changed = (await self._begin(ctx, request, blocking)).request
        extra.update(target_role=changed.target, reason=changed.reason, context=changed.context or {})

    async def _begin(self, ctx: HookContext, request: R, blocking: bool) -> Call[R]:
        run: Run = {"role": ctx.role, "phase": ctx.phase}
        call = await self._adapter.begin(request, run, blocking=blocking)
        if call.answered:
            raise Answered(await call.finish())
        return call

    def _count(self, result: Value) -> Usage | None:
        if self._usage is None:
            return None
        used = self._usage(result)
        # The runtime counts cached tokens beside the input, and Hookrail within it.
        read = used.input_tokens + used.cache_read_tokens + used.cache_write_tokens
        return Usage(read, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
