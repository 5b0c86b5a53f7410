"""Checks a reply inside the chat model, as LangChain gives tokens to callbacks before any middleware sees them."""

import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any, Self, cast

from langchain.agents.middleware import ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableBinding
from pydantic import BaseModel

from ._adapter import as_text
from ._blocking import complete, each, iterate, resolve
from ._call import Call
from ._stream import Stream
from ._types import ModelCall, Usage, Value

_TEXT_MEMBERS = ("text", "thinking", "reasoning")

_reply: ContextVar["CheckedReply"] = ContextVar("hookrail_langchain_reply")


class CheckedReply:
    """The reply of one call. The model's methods find it in the context."""

    def __init__(self, call: Call[ModelCall]) -> None:
        self._call = call
        self._checked: AIMessage | None = None

    def __enter__(self) -> Self:
        self._token = _reply.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _reply.reset(self._token)

    async def around(self, handler: Callable[[], Value]) -> ModelResponse[Any]:
        try:
            response: ModelResponse[Any] = await resolve(handler(), self._call.blocking)
        except BaseException as error:
            if self._call.ended or not isinstance(error, Exception):
                self._call.abandon(error)
                raise
            failure = error
        else:
            if self._checked is None:
                # The reply came from a cache, or from a model that a later middleware chose.
                self._note_usage(response.result[0])
                checked = await self._call.finish(response)
                return checked if isinstance(checked, ModelResponse) else ModelResponse([AIMessage(as_text(checked))])
            # Blocks that were held came after those that were not.
            response.result[0].content = self._checked.content
            return response
        return ModelResponse([AIMessage(as_text(await self._call.finish(error=failure)))])

    async def generate(self, generate: Callable[[], Value]) -> ChatResult:
        generated = ChatResult(generations=[ChatGeneration(message=AIMessage(""))])

        def first_message(result: ChatResult) -> BaseMessage:
            nonlocal generated
            generated = result
            self._note_usage(result.generations[0].message)
            return result.generations[0].message

        async def generate_async(_: ModelCall) -> BaseMessage:
            return first_message(await generate())

        output = await self._call.run((lambda _: first_message(generate())) if self._call.blocking else generate_async)
        first = generated.generations[0]
        message = self._accept(first.message, output)
        info = first.generation_info if message is first.message else _without_tokens(first.generation_info or {})
        return ChatResult(generations=[ChatGeneration(message=message, generation_info=info)], llm_output=generated.llm_output)

    def stream(self, chunks: Iterator[ChatGenerationChunk] | AsyncIterator[ChatGenerationChunk]) -> AsyncGenerator[Value, None]:
        stream = Stream(self._call)

        async def checked_chunks() -> AsyncGenerator[ChatGenerationChunk, None]:
            received, info = [], {}
            async with contextlib.aclosing(each(chunks)) as source:
                async for chunk in source:
                    received.append(cast(AIMessageChunk, chunk.message))
                    info.update(chunk.generation_info or {})
                    for key, piece in _texts(chunk.message.content):
                        if released := await stream.feed(key, piece):
                            yield ChatGenerationChunk(
                                message=AIMessageChunk(content=_content(key, released), id=chunk.message.id)
                            )
            merged = add_ai_message_chunks(*received) if received else AIMessageChunk(content="")
            whole = message_chunk_to_message(merged)
            self._note_usage(whole)
            output, _ = await stream.finish(whole)
            last = _last_chunk(self._accept(whole, output), stream)
            last.chunk_position = merged.chunk_position
            yield ChatGenerationChunk(message=last, generation_info=_without_tokens(info) or None)

        return stream.guard(checked_chunks)

    def _accept(self, message: BaseMessage, output: Value) -> AIMessage:
        if output is not message:
            metadata = _without_tokens(message.response_metadata)
            output = output if isinstance(output, AIMessage) else AIMessage(as_text(output), id=message.id)
            output = output.model_copy(
                update={"response_metadata": metadata, "usage_metadata": getattr(message, "usage_metadata", None)}
            )
        self._checked = output
        return cast(AIMessage, output)

    def _note_usage(self, message: BaseMessage) -> None:
        if isinstance(message, AIMessage) and (usage := message.usage_metadata):
            details = {name: count for name, count in usage.get("input_token_details", {}).items() if isinstance(count, int)}
            cached, for_an_hour = details.get("cache_read", 0), details.get("ephemeral_1h_input_tokens", 0)
            # ChatAnthropic leaves cache_creation at 0 when it gives the writes by their lifetime.
            written = max(details.get("cache_creation", 0), details.get("ephemeral_5m_input_tokens", 0) + for_an_hour)
            self._call.request.usage = Usage(usage["input_tokens"], usage["output_tokens"], cached, written, for_an_hour)


def _without_tokens(metadata: dict[str, Value]) -> dict[str, Value]:
    # These spell out the reply as the model gave it.
    return {name: value for name, value in metadata.items() if name != "logprobs"}


def _texts(content: str | list[Value]) -> Iterator[tuple[Hashable, str]]:
    if isinstance(content, str):
        yield from [(None, content)] if content else []
        return
    for block in content:
        if isinstance(block, dict) and "index" in block and (kind := block.get("type")) in _TEXT_MEMBERS and block.get(kind):
            yield (kind, block["index"]), block[kind]


def _content(key: Value, text: str) -> str | list[Value]:
    return text if key is None else [{"type": key[0], key[0]: text, "index": key[1]}]


def _last_chunk(message: AIMessage, stream: Stream) -> AIMessageChunk:
    """All of `message` that has not been passed on, so that the chunks add up to it."""
    content: str | list[Value]
    if isinstance(message.content, str):
        content = message.content.removeprefix(stream.released(None))
    else:
        content = []
        for block in message.content:
            if isinstance(block, str):
                block = block.removeprefix(stream.released(None))
            for key, text in _texts([block]):
                block = {
                    **cast(dict[str, Value], block),
                    **cast(Value, _content(key, text.removeprefix(stream.released(key))))[0],
                }
            content.append(block)
    calls = [(call, json.dumps(call["args"])) for call in message.tool_calls]
    invalid = [(call, call["args"]) for call in message.invalid_tool_calls]
    return AIMessageChunk(
        content=content,
        id=message.id,
        additional_kwargs=message.additional_kwargs,
        response_metadata=_without_tokens(message.response_metadata),
        usage_metadata=message.usage_metadata,
        tool_call_chunks=[
            tool_call_chunk(name=call["name"], args=args, id=call["id"], index=i)
            for i, (call, args) in enumerate([*calls, *invalid])
        ],
    )


def checked_model(model: Value) -> Value:
    """The same model as an instance of a subclass, as LangChain and other middleware go by its class."""
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": checked_model(model.bound)})
    if not isinstance(model, BaseChatModel):
        raise TypeError(f"Hookrail can check the tokens of a BaseChatModel only, and the model is a {type(model).__name__}")
    return _view(model, _checked_class(type(model)))


def _view(model: BaseChatModel, kind: type[BaseChatModel]) -> BaseChatModel:
    view = object.__new__(kind)
    for slot in BaseModel.__slots__:
        object.__setattr__(view, slot, getattr(model, slot))
    return view


@cache
def _checked_class(base: type[BaseChatModel]) -> type[BaseChatModel]:
    # The model itself gets no run manager, through which it would give out its tokens.
    def _generate(self: BaseChatModel, messages: Value, stop: Value = None, run_manager: Value = None, **options: Value) -> Value:
        return complete(_reply.get().generate(lambda: _view(self, base)._generate(messages, stop=stop, **options)))

    def _agenerate(
        self: BaseChatModel, messages: Value, stop: Value = None, run_manager: Value = None, **options: Value
    ) -> Value:
        return _reply.get().generate(lambda: _view(self, base)._agenerate(messages, stop=stop, **options))

    def _stream(self: BaseChatModel, messages: Value, stop: Value = None, run_manager: Value = None, **options: Value) -> Value:
        return iterate(_reply.get().stream(_view(self, base)._stream(messages, stop=stop, **options)))

    def _astream(self: BaseChatModel, messages: Value, stop: Value = None, run_manager: Value = None, **options: Value) -> Value:
        return _reply.get().stream(_view(self, base)._astream(messages, stop=stop, **options))

    members: dict[str, Value] = {"__module__": base.__module__, "_generate": _generate, "_agenerate": _agenerate}
    # LangChain streams only if a class has its own method for that.
    if base._stream is not BaseChatModel._stream:
        members["_stream"] = _stream
    if "_stream" in members or base._astream is not BaseChatModel._astream:
        members["_astream"] = _astream
    checked = type(base.__name__, (base,), members)
    for unchecked_stream in ("_stream_chat_model_events", "_astream_chat_model_events"):
        setattr(checked, unchecked_stream, None)
    return checked
