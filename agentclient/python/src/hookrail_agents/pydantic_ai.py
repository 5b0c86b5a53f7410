"""Pydantic AI: `Agent(…, capabilities=[HookrailCapability(hooks)])`."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic_ai import RunContext, messages
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_ai.usage import RequestUsage

from ._adapter import Adapter, as_text, stable_id
from ._call import Call
from ._client import Hookrail
from ._errors import Denied, Paused, interrupt_members
from ._stream import Stream
from ._types import ModelCall, Run, ToolCall, Usage, Value
from ._values import Codec

__all__ = ["HookrailCapability"]

# What the framework keeps for itself, and what a provider must get back as it gave it.
_HIDDEN = """id tool_call_id signature timestamp run_id conversation_id metadata state usage model_name model_id finish_reason
    provider_name provider_url provider_details provider_response_id canonical_system pricing_provider failed_attempts"""
_CODEC = Codec(("pydantic_ai",), hidden=_HIDDEN.split())


@dataclass
class HookrailCapability(AbstractCapability[Any]):
    """List it last, so that it sees each call as it is really made."""

    hooks: Hookrail
    _run: Run = field(default_factory=Run, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> "HookrailCapability":
        return replace(self, _run=_run_of(ctx))

    def get_wrapper_model(self, model: Model) -> Model:
        return _GovernedModel(model, Adapter(self.hooks, _CODEC), self._run)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GovernedToolset(toolset, Adapter(self.hooks, _CODEC))


def _run_of(context: RunContext[Any]) -> Run:
    return {"id": context.run_id, "session": context.conversation_id, "user": context.user_id}


@dataclass
class _GovernedToolset(WrapperToolset[Any]):
    adapter: Adapter

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Value:
        request = ToolCall(name, tool_args, id=ctx.tool_call_id or "")
        responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
        if asked := next((r for r in responses if any(part.tool_call_id == request.id for part in r.tool_calls)), None):
            request.event_id = stable_id(asked.run_id, asked.timestamp.timestamp(), request.id, name, tool_args)
        try:
            try:
                call = await self.adapter.begin(request, _run_of(ctx), resumed=ctx.tool_call_approved)
            except Paused as paused:
                raise ApprovalRequired({"hookrail": interrupt_members(paused.interrupt), "message": paused.message}) from None
            return await call.run(
                lambda changed: self.wrapped.call_tool(name, changed.args, ctx, tool), signals=(ApprovalRequired, CallDeferred)
            )
        except Denied as denied:
            raise ToolFailed(denied.reason) from None


class _GovernedModel(WrapperModel):
    def __init__(self, wrapped: Model, adapter: Adapter, run: Run) -> None:
        super().__init__(wrapped)
        self._adapter, self._run = adapter, run

    async def _begin(
        self, history: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> tuple[Call[ModelCall], list[ModelMessage], ModelRequestParameters]:
        tools = [tool.name for tool in parameters.function_tools] + [tool.kind for tool in parameters.native_tools]
        prompt = {"instructions": parameters.instruction_parts, "messages": history, "tools": tools}
        request = ModelCall(self.model_name, prompt, max_output_tokens=(settings or {}).get("max_tokens"))
        call = await self._adapter.begin(request, self._run)
        changed = call.request.prompt
        if changed is not prompt:
            history = [
                messages.ModelMessagesTypeAdapter.validate_python([m])[0] if isinstance(m, dict) else m
                for m in changed["messages"]
            ]
            parameters = replace(parameters, instruction_parts=changed.get("instructions"))
        return call, history, parameters

    async def request(
        self, messages: list[ModelMessage], model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> ModelResponse:
        call, history, parameters = await self._begin(messages, model_settings, model_request_parameters)
        response = ModelResponse([], model_name=self.model_name)

        async def send(request: ModelCall) -> ModelResponse:
            nonlocal response
            response = await self.wrapped.request(history, model_settings, parameters)
            request.usage = _usage(response.usage)
            return response

        output = await call.run(send)
        return _checked(response, output)

    async def count_tokens(
        self, messages: list[ModelMessage], model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> RequestUsage:
        """This sends the prompt to the provider too, and costs no tokens."""
        call, history, parameters = await self._begin(messages, model_settings, model_request_parameters)
        counted = RequestUsage()

        async def count(_: ModelCall) -> None:
            nonlocal counted
            counted = await self.wrapped.count_tokens(history, model_settings, parameters)

        call.request.usage = Usage()
        await call.run(count)
        return counted

    @contextlib.asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        call, history, parameters = await self._begin(messages, model_settings, model_request_parameters)
        async with contextlib.AsyncExitStack() as stack:
            source, failure = None, None
            # This does nothing if the stream was read to its end.
            stack.callback(call.abandon, GeneratorExit())
            try:
                if not call.answered:
                    source = await stack.enter_async_context(
                        self.wrapped.request_stream(history, model_settings, parameters, run_context)
                    )
            except Exception as error:
                failure = error
            if source is None:
                answer = _checked(ModelResponse([], model_name=self.model_name), await call.finish(error=failure))
                yield CompletedStreamedResponse(answer, model_request_parameters=parameters, replay_events=True)
            else:
                yield _CheckedStream(source.model_request_parameters, source, Stream(call))


@dataclass
class _CheckedStream(StreamedResponse):
    """Text and thinking go on as the hooks release them. Other parts wait for the whole reply."""

    source: StreamedResponse
    stream: Stream
    checked: ModelResponse | None = None

    def _get_event_iterator(self) -> AsyncIterator[messages.ModelResponseStreamEvent]:
        return self.stream.guard(self._events)

    async def _events(self) -> AsyncGenerator[messages.ModelResponseStreamEvent, None]:
        texts: dict[Value, TextPart | ThinkingPart] = {}
        async for event in self.source:
            if isinstance(event, messages.PartStartEvent) and isinstance(event.part, TextPart | ThinkingPart):
                texts[event.index], piece = event.part, event.part.content
                yield self._parts_manager.handle_part(vendor_part_id=event.index, part=type(event.part)(""))
            elif isinstance(event, messages.PartDeltaEvent) and event.index in texts:
                piece = getattr(event.delta, "content_delta", None) or ""
            else:
                continue
            for delta in self._delta(event.index, texts[event.index], await self.stream.feed(event.index, piece)):
                yield delta
        response = self.source.get()
        self.stream.call.request.usage = _usage(response.usage)
        output, rests = await self.stream.finish(response)
        checked = _checked(response, output)
        for index, rest in rests.items():
            for delta in self._delta(index, texts[index], rest):
                yield delta
        for part in checked.parts:
            if not isinstance(part, TextPart | ThinkingPart) or not isinstance(output, ModelResponse):
                yield self._parts_manager.handle_part(vendor_part_id=None, part=part)
        self.checked = checked

    def _delta(self, index: Value, part: TextPart | ThinkingPart, text: str) -> list[messages.ModelResponseStreamEvent]:
        manager = self._parts_manager
        handle = manager.handle_text_delta if isinstance(part, TextPart) else manager.handle_thinking_delta
        return list(handle(vendor_part_id=index, content=text)) if text else []

    def get(self) -> ModelResponse:
        return self.checked or super().get()

    async def close_stream(self) -> None:
        await self.source.cancel()

    @property
    def usage(self) -> RequestUsage:
        return self.source.usage

    @property
    def model_name(self) -> str:
        return self.source.model_name

    @property
    def provider_name(self) -> str | None:
        return self.source.provider_name

    @property
    def provider_url(self) -> str | None:
        return self.source.provider_url

    @property
    def timestamp(self) -> datetime:
        return self.source.timestamp


def _checked(response: ModelResponse, output: object) -> ModelResponse:
    if output is response:
        return response
    checked = output if isinstance(output, ModelResponse) else replace(response, parts=[TextPart(as_text(output))])
    # These spell out the reply as the model gave it.
    details = {name: value for name, value in (response.provider_details or {}).items() if name != "logprobs"}
    return replace(checked, provider_details=details or None)


def _usage(usage: RequestUsage) -> Usage | None:
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    for_an_hour = sum(usage.details.get(f"{step}ephemeral_1h_input_tokens", 0) for step in ("", "compaction_"))
    return Usage(*counts, for_an_hour) if any(counts) else None
