"""loomflow: `govern(hooks, agent)`.

loomflow's own tool hooks cannot change a result, do not see model calls, and have 5 s. So this wraps the calls themselves.
"""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import replace
from typing import TypeVar

from loomflow import Agent, get_run_context
from loomflow.architecture.base import AgentSession, Architecture, Dependencies
from loomflow.architecture.swarm import Swarm
from loomflow.core import types
from loomflow.core.protocols import Model, ToolHost

from ._adapter import Adapter, as_text
from ._blocking import each
from ._call import Call
from ._client import Hookrail
from ._errors import Denied, Paused
from ._stream import Stream
from ._types import Handoff, ModelCall, Run, ToolCall, Usage, Value
from ._values import Codec

__all__ = ["GovernedModel", "govern"]

A = TypeVar("A", bound=Agent)

_CODEC = Codec(("loomflow",), hidden={"id", "tool_call_id", "tool_def"})
# Where an agent keeps the models that get its messages.
_MODELS = ("_model", "_wrapped_model", "_tool_result_summarizer", "_compact_summariser", "_auto_compact_summariser")


def govern(hooks: Hookrail, agent: A) -> A:
    """Puts the hooks around `agent` and the workers of its team, in place, and returns it."""
    _govern(hooks, agent, handoff_tool="")
    return agent


def _govern(hooks: Hookrail, agent: Agent, handoff_tool: str) -> None:
    architecture = agent._architecture
    if isinstance(architecture, _GovernedArchitecture):
        if architecture.adapter.hooks is not hooks:
            raise ValueError("the agent is governed by another client")
        architecture.handoff_tool = handoff_tool or architecture.handoff_tool
        return
    agent._architecture = _GovernedArchitecture(Adapter(hooks, _CODEC), architecture, handoff_tool)
    holders = [(agent, name) for name in _MODELS] + [(getattr(agent._wrapped_memory, "_consolidator", None), "_model")]
    for holder, name in holders:
        if (model := getattr(holder, name, None)) and not isinstance(getattr(model, "inner", model), GovernedModel):
            setattr(holder, name, GovernedModel(hooks, model))
    for worker in architecture.declared_workers().values():
        _govern(hooks, worker, architecture._handoff_tool_name if isinstance(architecture, Swarm) else "")


def _run() -> Run:
    context = get_run_context()
    return {"id": context.run_id, "session": context.session_id, "user": context.user_id}


class GovernedModel:
    """A model behind the hooks, for a place that `govern` does not reach, such as a guardrail or a judge."""

    def __init__(self, hooks: Hookrail, model: Model) -> None:
        self._adapter, self._model, self.name = Adapter(hooks, _CODEC), model, model.name

    def __getattr__(self, name: str) -> Value:
        # A provider's count would be sent the prompt unchecked. Without it, loomflow estimates.
        if name in ("_model", "inner", "count_tokens"):
            raise AttributeError(name)
        return getattr(self._model, name)

    async def _begin(
        self, messages: list[types.Message], options: dict[str, Value]
    ) -> tuple[Call[ModelCall], list[types.Message]]:
        prompt = {"messages": messages, "tools": [tool.name for tool in options.get("tools") or []]}
        call = await self._adapter.begin(ModelCall(self.name, prompt, max_output_tokens=options.get("max_tokens")), _run())
        return call, [types.Message.model_validate(message) for message in call.request.prompt["messages"]]

    async def complete(
        self, messages: list[types.Message], **options: Value
    ) -> tuple[str, list[types.ToolCall], types.Usage, str]:
        if not hasattr(self._model, "complete"):
            chunks = [chunk async for chunk in self.stream(messages, **options)]
            text = "".join(chunk.text or "" for chunk in chunks if chunk.kind == "text")
            return (
                text,
                [c.tool_call for c in chunks if c.tool_call],
                chunks[-1].usage or types.Usage(),
                chunks[-1].finish_reason or "stop",
            )
        call, messages = await self._begin(messages, options)
        usage, finish_reason = types.Usage(), "stop"

        async def send(request: ModelCall) -> Value:
            nonlocal usage, finish_reason
            text, tool_calls, usage, finish_reason = await self._model.complete(messages, **options)  # type: ignore[attr-defined]
            request.usage = _usage(usage)
            return {"text": text, "tool_calls": tool_calls}

        text, tool_calls = _reply(await call.run(send))
        return text, tool_calls, usage, finish_reason

    async def stream(self, messages: list[types.Message], **options: Value) -> AsyncIterator[types.ModelChunk]:
        call, messages = await self._begin(messages, options)
        stream = Stream(call)

        async def chunks() -> AsyncGenerator[types.ModelChunk, None]:
            texts: dict[Value, list[str]] = {"text": []}
            tool_calls, finish = [], types.ModelChunk(kind="finish", finish_reason="stop", usage=types.Usage())
            async with contextlib.aclosing(each([] if call.answered else self._model.stream(messages, **options))) as source:
                async for chunk in source:
                    if chunk.kind == "finish":
                        finish, call.request.usage = chunk, _usage(chunk.usage)
                    elif chunk.tool_call:
                        tool_calls.append(chunk.tool_call)
                    elif chunk.text:
                        texts.setdefault(chunk.kind, []).append(chunk.text)
                        if released := await stream.feed(chunk.kind, chunk.text):
                            yield chunk.model_copy(update={"text": released})
            output, rests = await stream.finish(
                {**{kind: "".join(text) for kind, text in texts.items()}, "tool_calls": tool_calls}
            )
            text, tool_calls = _reply(output)
            for kind, rest in (("thinking", rests.get("thinking")), ("text", text.removeprefix(stream.released("text")))):
                if rest:
                    yield types.ModelChunk.model_validate({"kind": kind, "text": rest})
            for tool_call in tool_calls:
                yield types.ModelChunk(kind="tool_call", tool_call=tool_call)
            yield finish

        async with contextlib.aclosing(stream.guard(chunks)) as checked:
            async for chunk in checked:
                yield chunk


def _reply(output: Value) -> tuple[str, list[types.ToolCall]]:
    if not isinstance(output, dict) or "text" not in output:
        return as_text(output), []
    return output["text"], [types.ToolCall.model_validate(call) for call in output.get("tool_calls", [])]


def _usage(usage: types.Usage | None) -> Usage | None:
    if usage is None:
        return None
    # loomflow counts cached tokens beside the input, and Hookrail within it.
    read = usage.input_tokens + usage.cached_input_tokens + usage.cache_write_tokens
    return (
        Usage(read, usage.output_tokens, usage.cached_input_tokens, usage.cache_write_tokens)
        if read or usage.output_tokens
        else None
    )


class _GovernedArchitecture:
    """An architecture gets all of a run's tools, those that a team adds for one run too."""

    def __init__(self, adapter: Adapter, architecture: Architecture, handoff_tool: str) -> None:
        self.adapter, self.handoff_tool, self._architecture, self.name = adapter, handoff_tool, architecture, architecture.name

    def __getattr__(self, name: str) -> Value:
        return getattr(vars(self).get("_architecture"), name)

    def declared_workers(self) -> dict[str, Agent]:
        return self._architecture.declared_workers()

    async def run(self, session: AgentSession, deps: Dependencies, prompt: str) -> AsyncIterator[types.Event]:
        tools = _GovernedTools(self.adapter, deps.tools, self.handoff_tool)
        async with contextlib.aclosing(each(self._architecture.run(session, replace(deps, tools=tools), prompt))) as events:
            async for event in events:
                yield event
                if tools.refused_handoff:
                    break
        if tools.refused_handoff:
            raise tools.refused_handoff


class _ToolFailed(Exception):
    """A failure that the tool host has already turned into a result."""


class _GovernedTools:
    def __init__(self, adapter: Adapter, host: ToolHost, handoff_tool: str) -> None:
        self._adapter, self._host, self._handoff_tool = adapter, host, handoff_tool
        self._destructive: set[str] = set()
        # loomflow gives a tool's exception to the model, but a denied handoff ends the run.
        self.refused_handoff: Denied | Paused | None = None

    def __getattr__(self, name: str) -> Value:
        return getattr(vars(self).get("_host"), name)

    async def list_tools(self, *, query: str | None = None) -> list[types.ToolDef]:
        tools = await self._host.list_tools(query=query)
        self._destructive |= {tool.name for tool in tools if tool.destructive}
        return tools

    def watch(self) -> AsyncIterator[types.ToolEvent]:
        return self._host.watch()

    async def call(self, tool: str, args: Mapping[str, Value], *, call_id: str = "") -> types.ToolResult:
        is_handoff = bool(self._handoff_tool) and (tool == self._handoff_tool or tool.startswith("transfer_to_"))
        result = types.ToolResult.success(call_id, None)

        async def invoke(changed: ToolCall) -> Value:
            nonlocal result
            result = await self._host.call(tool, changed.args, call_id=call_id)
            if not result.ok:
                raise _ToolFailed(result.error or result.reason)
            return result.output

        try:
            if is_handoff:
                return await self._hand_off(tool, args, call_id)
            call = await self._adapter.begin(ToolCall(tool, args, id=call_id, destructive=tool in self._destructive), _run())
            output = await call.run(invoke)
        except (Denied, Paused) as refused:
            if is_handoff:
                self.refused_handoff = refused
            return types.ToolResult.denied_(call_id, refused.reason if isinstance(refused, Denied) else refused.message)
        except _ToolFailed as failed:
            return result.model_copy(update={"output": None, "reason" if result.denied else "error": str(failed)})
        return result.model_copy(update={"output": output}) if result.ok else types.ToolResult.success(call_id, output)

    async def _hand_off(self, tool: str, args: Mapping[str, Value], call_id: str) -> types.ToolResult:
        if tool == self._handoff_tool:
            request = Handoff(args.get("target", ""), reason=args.get("message", ""), id=call_id)
            changed = (await self._adapter.begin(request, _run())).request
            return await self._host.call(tool, {**args, "target": changed.target, "message": changed.reason}, call_id=call_id)
        changed = (
            await self._adapter.begin(Handoff(tool.removeprefix("transfer_to_"), context=args, id=call_id), _run())
        ).request
        return await self._host.call(f"transfer_to_{changed.target}", changed.context or {}, call_id=call_id)
