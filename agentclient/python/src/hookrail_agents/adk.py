"""Google ADK: `App(…, plugins=[HookrailPlugin(hooks)])`."""

import weakref
from collections.abc import Hashable
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from ._adapter import Adapter, as_text, stable_id
from ._call import Call
from ._client import Hookrail
from ._errors import CallFailed, Denied, Paused, interrupt_members
from ._stream import Stream
from ._types import Handoff, ModelCall, Run, ToolCall, Usage, Value
from ._values import Codec

__all__ = ["HookrailPlugin"]

_CODEC = Codec(("google.",), hidden={"id", "thought_signature"})
_TRANSFER = "transfer_to_agent"


class HookrailPlugin(BasePlugin):
    """List it first: ADK skips a plugin's callback once an earlier plugin has returned a value."""

    def __init__(self, hooks: Hookrail) -> None:
        super().__init__(name="hookrail")
        self._adapter = Adapter(hooks, _CODEC)
        # The calls that are between their before and after callbacks.
        self._models: dict[Hashable, Stream] = {}
        self._tools: weakref.WeakKeyDictionary[ToolContext, Call[ToolCall]] = weakref.WeakKeyDictionary()

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        """ADK turns a plugin's exception into a RuntimeError. This lets a denial end the run as itself."""
        manager = invocation_context.plugin_manager
        if "_run_callbacks" in vars(manager):
            return
        run_callbacks = manager._run_callbacks

        async def unwrapping(*args: Value, **kwargs: Value) -> Value:
            try:
                return await run_callbacks(*args, **kwargs)
            except RuntimeError as error:
                if isinstance(error.__cause__, Denied | Paused | CallFailed):
                    raise error.__cause__ from None
                raise

        vars(manager)["_run_callbacks"] = unwrapping

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
        config = llm_request.config
        hosted = [
            name for tool in config.tools or [] if isinstance(tool, types.Tool) for name, value in tool if value is not None
        ]
        tools = [*llm_request.tools_dict, *(name for name in hosted if name != "function_declarations")]
        prompt = {"system_instruction": config.system_instruction, "contents": llm_request.contents, "tools": tools}
        request = ModelCall(llm_request.model or "unknown", prompt, max_output_tokens=config.max_output_tokens)
        call = await self._adapter.begin(request, _run(callback_context))
        if call.answered:
            return LlmResponse(content=_content(await call.finish()))
        if (changed := call.request.prompt) is not prompt:
            llm_request.contents = [types.Content.model_validate(content) for content in changed["contents"]]
            config.system_instruction = changed.get("system_instruction")
        key = _model_key(callback_context)
        self._models[key] = Stream(call)
        # No callback says that a call is over: one call may give several whole responses.
        weakref.finalize(llm_request, self._forget, key, call).atexit = False
        return None

    def _forget(self, key: Hashable, call: Call[ModelCall]) -> None:
        call.abandon(GeneratorExit())
        if (stream := self._models.get(key)) and stream.call is call:
            del self._models[key]

    async def after_model_callback(self, *, callback_context: CallbackContext, llm_response: LlmResponse) -> LlmResponse | None:
        key = _model_key(callback_context)
        stream = self._models[key]
        # The response is changed in place, so that later plugins and the agent's own callbacks still run.
        if llm_response.partial:
            parts = [part for part in llm_response.content.parts or [] if part.text] if llm_response.content else []
            released = [
                types.Part(text=await stream.feed(bool(part.thought), part.text or ""), thought=part.thought) for part in parts
            ]
            llm_response.content, llm_response.logprobs_result = types.Content(role="model", parts=released), None
            return None
        if usage := llm_response.usage_metadata:
            read = (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0)
            written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
            stream.call.request.usage = Usage(read, written, usage.cached_content_token_count or 0)
        self._models[key] = Stream(stream.call)
        output, _ = await stream.finish(llm_response.content)
        if output is not llm_response.content:
            # These quote the reply as the model gave it.
            llm_response.content, llm_response.logprobs_result, llm_response.grounding_metadata = _content(output), None, None
        return None

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        stream = self._models.get(_model_key(callback_context))
        output = await _fail(stream.call, error) if stream else None
        return None if output is None else LlmResponse(content=_content(output))

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext) -> Value:
        confirmation, call_id = tool_context.tool_confirmation, tool_context.function_call_id or ""
        if confirmation and not confirmation.confirmed:
            return {"error": "This tool call is rejected."}
        events = reversed(tool_context.session.events)
        asked = next((event for event in events if any(call.id == call_id for call in event.get_function_calls())), None)
        event_id = stable_id(tool_context.session.id, asked.id, call_id, tool.name, tool_args) if asked else ""
        try:
            if tool.name == _TRANSFER:
                request = Handoff(
                    tool_args.get("agent_name", ""), reason=tool_args.get("transfer_reason", ""), id=call_id, event_id=event_id
                )
                changed = await self._hand_off(request, tool_context)
                tool_args.update(
                    {"agent_name": changed.target}, **({"transfer_reason": changed.reason} if request.reason else {})
                )
                return None
            described = ToolCall(tool.name, dict(tool_args), id=call_id, event_id=event_id)
            call = await self._adapter.begin(described, _run(tool_context), resumed=confirmation is not None)
            if call.answered:
                return _response(await call.finish())
        except Paused as paused:
            if confirmation:
                # ADK cannot pause a call twice. Ending the run leaves its confirmation open, to be sent again.
                raise
            tool_context.request_confirmation(hint=paused.message, payload={"hookrail": interrupt_members(paused.interrupt)})
            tool_context.actions.skip_summarization = True
            return {"error": paused.message}
        except Denied as denied:
            if tool.name == _TRANSFER:
                raise
            return {"error": denied.reason}
        tool_args.clear()
        tool_args.update(call.request.args)
        self._tools[tool_context] = call
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: dict[str, Any]
    ) -> Value:
        if (call := self._tools.pop(tool_context, None)) is None:
            return None
        try:
            output = await call.finish(result)
        except Denied as denied:
            output = {"error": denied.reason}
        if target := tool_context.actions.transfer_to_agent:
            tool_context.actions.transfer_to_agent = (await self._hand_off(Handoff(target), tool_context)).target
        return None if output is result else _response(output)

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> Value:
        if (call := self._tools.pop(tool_context, None)) is None:
            return None
        try:
            output = await _fail(call, error)
        except Denied as denied:
            return {"error": denied.reason}
        return None if output is None else _response(output)

    async def _hand_off(self, request: Handoff, context: ToolContext) -> Handoff:
        request.from_agent = context.agent_name
        return (await self._adapter.begin(request, _run(context), resumed=context.tool_confirmation is not None)).request


async def _fail(call: Call[Any], error: BaseException) -> Value:
    """Returns None for ADK to go on with an error that no hook changed."""
    if not isinstance(error, Exception):
        return call.abandon(error)
    try:
        return await call.finish(error=error) or ""
    except Exception as raised:
        if raised is error:
            return None
        raise raised from None


def _run(context: CallbackContext) -> Run:
    return {"id": context.invocation_id, "session": context.session.id, "user": context.user_id}


def _model_key(context: CallbackContext) -> Hashable:
    return context.invocation_id, context.agent_name, context._invocation_context.branch


def _content(output: Value) -> types.Content:
    return output if isinstance(output, types.Content) else types.Content(role="model", parts=[types.Part(text=as_text(output))])


def _response(output: Value) -> dict[str, Value]:
    return output if isinstance(output, dict) else {"result": output}
