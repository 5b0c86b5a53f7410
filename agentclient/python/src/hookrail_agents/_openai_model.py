"""A model of the OpenAI Agents SDK, behind the hooks."""

import contextlib
import inspect
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from functools import cached_property

import agents
from agents import Model, ModelResponse, get_current_trace
from openai.types import responses
from pydantic import BaseModel, TypeAdapter

from ._adapter import Adapter, as_text
from ._blocking import each
from ._call import Call
from ._event import new_id
from ._stream import Stream
from ._types import ModelCall, Run, Usage, Value
from ._values import Codec

CODEC = Codec(("openai", "agents"), hidden={"id", "call_id", "encrypted_content", "provider_data"})

_TEXT_DELTAS = {
    "response.output_text.delta": "content_index",
    "response.reasoning_text.delta": "content_index",
    "response.reasoning_summary_text.delta": "summary_index",
}
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_PARAMETERS = inspect.signature(Model.get_response)
_ITEM: TypeAdapter[Value] = TypeAdapter(responses.ResponseOutputItem)


def current_trace_run() -> Run:
    trace = get_current_trace()
    return {"id": trace.trace_id, "session": getattr(trace, "group_id", None)} if trace and trace.trace_id != "no-op" else {}


class GovernedModel(Model):
    def __init__(self, adapter: Adapter, model: Model | Callable[[], Model]) -> None:
        self.adapter, self._given = adapter, model

    @cached_property
    def _model(self) -> Model:
        # Not before the first run, as a provider wants its key at once.
        return self._given if isinstance(self._given, Model) else self._given()

    async def _begin(self, *args: Value, **kwargs: Value) -> tuple[Call[ModelCall], inspect.BoundArguments]:
        bound = _PARAMETERS.bind(self, *args, **kwargs)
        given = bound.arguments
        prompt = {
            "instructions": given["system_instructions"],
            "input": given["input"],
            "tools": [tool.name for tool in given["tools"]],
        }
        if given["prompt"]:
            prompt["prompt"] = given["prompt"]
        name = str(getattr(self._model, "model", None) or type(self._model).__name__)
        request = ModelCall(name, prompt, max_output_tokens=given["model_settings"].max_tokens)
        call = await self.adapter.begin(request, current_trace_run())
        changed = call.request.prompt
        given.update(system_instructions=changed.get("instructions"), input=changed["input"], prompt=changed.get("prompt"))
        return call, bound

    async def get_response(self, *args: Value, **kwargs: Value) -> ModelResponse:
        call, bound = await self._begin(*args, **kwargs)
        response = ModelResponse([], agents.Usage(), None)

        async def get(request: ModelCall) -> Value:
            nonlocal response
            response = await self._model.get_response(*bound.args[1:], **bound.kwargs)
            request.usage = _usage(response.usage)
            return response.output

        output = await call.run(get)
        response.output = self._items(output)
        return response

    async def stream_response(self, *args: Value, **kwargs: Value) -> AsyncIterator[Value]:
        call, bound = await self._begin(*args, **kwargs)
        stream = Stream(call)
        async with contextlib.aclosing(stream.guard(lambda: self._events(stream, bound))) as events:
            async for event in events:
                yield event

    async def _events(self, stream: Stream, bound: inspect.BoundArguments) -> AsyncGenerator[Value, None]:
        """Text deltas go on as the hooks release them. Every other event that holds content waits for the whole reply."""
        held: list[Value] = []
        deltas: dict[Value, Value] = {}
        key: Value
        end: Value = _answer_event(stream.call.request.name) if stream.call.answered else None
        if end is None:
            async with contextlib.aclosing(each(self._model.stream_response(*bound.args[1:], **bound.kwargs))) as source:
                event: Value
                async for event in source:
                    if event.type in _TEXT_DELTAS:
                        key = (event.type, event.output_index, getattr(event, _TEXT_DELTAS[event.type]))
                        deltas[key] = event.model_copy(update={"logprobs": []} if hasattr(event, "logprobs") else {})
                        if released := await stream.feed(key, event.delta):
                            yield deltas[key].model_copy(update={"delta": released})
                    elif event.type in _ENDS:
                        end = event
                    elif _is_empty_start(event):
                        yield event
                    else:
                        held.append(event)
        if end is None:
            raise agents.ModelBehaviorError(
                next((e.message for e in held if e.type == "error"), "The model's stream had no end.")
            )
        stream.call.request.usage = _usage(end.response.usage)
        output, rests = await stream.finish(end.response.output)
        items = self._items(output)
        for key, rest in rests.items():
            yield deltas[key].model_copy(update={"delta": rest})
        if output is not end.response.output:
            end = end.model_copy(update={"response": end.response.model_copy(update={"output": items})})
            held = [] if isinstance(output, list) else [_text_event(items[0], end.sequence_number)]
            for i, item in enumerate(items):
                done = {"item": item, "output_index": i, "sequence_number": end.sequence_number}
                held.append(responses.ResponseOutputItemDoneEvent(type="response.output_item.done", **done))
        for event in [*held, end]:
            yield event

    def _items(self, output: Value) -> list[Value]:
        if not isinstance(output, list):
            text = responses.ResponseOutputText(type="output_text", text=as_text(output), annotations=[])
            return [
                responses.ResponseOutputMessage(
                    id=f"msg_{new_id()}", type="message", role="assistant", status="completed", content=[text]
                )
            ]
        items = [item if isinstance(item, BaseModel) else _ITEM.validate_python(item) for item in output]
        for item in items:
            if isinstance(item, responses.ResponseFunctionToolCall):
                # The SDK would ask for an approval of arguments that it cannot parse.
                item.arguments = item.arguments if item.arguments.strip() else "{}"
                with contextlib.suppress(ValueError):
                    self.adapter.note_new(item.call_id, item.name, json.loads(item.arguments))
        return items

    def __getattr__(self, name: str) -> Value:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._model, name)


def _delegate(name: str) -> Callable[..., Value]:
    return lambda self, *args, **kwargs: getattr(self._model, name)(*args, **kwargs)


for _name in (
    "get_default_model_settings",
    "_get_request_settings",
    "get_live_input_mode",
    "get_retry_advice",
    "_cleanup_on_run_end",
    "close",
):
    setattr(GovernedModel, _name, _delegate(_name))


def _is_empty_start(event: Value) -> bool:
    if event.type in ("response.created", "response.in_progress"):
        return not event.response.output
    if event.type == "response.output_item.added":
        return event.item.type in ("message", "reasoning") and not event.item.content and not getattr(event.item, "summary", None)
    return (
        event.type in ("response.content_part.added", "response.reasoning_summary_part.added")
        and getattr(event.part, "text", None) == ""
    )


def _usage(usage: agents.Usage | responses.ResponseUsage | None) -> Usage | None:
    if usage is None or not (usage.input_tokens or usage.output_tokens):
        return None
    details = usage.input_tokens_details
    cached, written = getattr(details, "cached_tokens", 0) or 0, getattr(details, "cache_write_tokens", 0) or 0
    return Usage(usage.input_tokens, usage.output_tokens, cached, written)


def _answer_event(model: str) -> responses.ResponseCompletedEvent:
    response = responses.Response.model_construct(id="__fake_id__", object="response", model=model, output=[], status="completed")
    return responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def _text_event(message: Value, sequence_number: int) -> responses.ResponseTextDeltaEvent:
    place: Value = {"item_id": message.id, "output_index": 0, "content_index": 0, "sequence_number": sequence_number}
    return responses.ResponseTextDeltaEvent(
        type="response.output_text.delta", delta=message.content[0].text, logprobs=[], **place
    )
