"""LangChain and LangGraph: `create_agent(…, middleware=[HookrailMiddleware(hooks)])`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import ExecutionInfo
from langgraph.types import Command, Send, interrupt

from ._adapter import Adapter, as_text, stable_id
from ._blocking import complete, resolve
from ._client import Hookrail
from ._errors import Denied, Paused, interrupt_members
from ._langchain_model import CheckedReply, checked_model
from ._types import Handoff, ModelCall, Run, ToolCall, Value
from ._values import Codec

__all__ = ["HookrailMiddleware"]

_ToolOutput = ToolMessage | Command[Any]
_CODEC = Codec(
    ("langchain", "langgraph"),
    hidden={"id", "response_metadata", "usage_metadata", "tool_call_id", "chunk_position", "graph", "node"},
)


class HookrailMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that it sees each call as it is really made.

    For a bare node: `ToolNode(tools, wrap_tool_call=middleware.wrap_tool_call, awrap_tool_call=middleware.awrap_tool_call)`.
    """

    def __init__(self, hooks: Hookrail) -> None:
        self._adapter = Adapter(hooks, _CODEC)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return complete(self._call_model(request, handler, blocking=True))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await self._call_model(request, handler, blocking=False)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolOutput]) -> _ToolOutput:
        return complete(self._call_tool(request, handler, blocking=True))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
    ) -> _ToolOutput:
        return await self._call_tool(request, handler, blocking=False)

    async def _call_model(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Value], blocking: bool
    ) -> ModelResponse[Any]:
        model, messages = request.model, [*filter(None, [request.system_message]), *request.messages]
        names = [getattr(model, attribute, None) for attribute in ("model_name", "model", "model_id")]
        described = ModelCall(
            next((name for name in names if name and isinstance(name, str)), type(model).__name__),
            {"messages": messages, "tools": [tool.name if isinstance(tool, BaseTool) else tool for tool in request.tools]},
            max_output_tokens=request.model_settings.get("max_tokens") or getattr(model, "max_tokens", None),
        )
        call = await self._adapter.begin(described, _run(getattr(request.runtime, "execution_info", None)), blocking=blocking)
        if call.answered:
            return ModelResponse([AIMessage(as_text(await call.finish()))])
        if call.request.prompt is not described.prompt:
            changed: Value = convert_to_messages(call.request.prompt["messages"])
            request = request.override(system_message=None, messages=changed)
        with CheckedReply(call) as reply:
            response: ModelResponse[Any] = await reply.around(lambda: handler(request.override(model=checked_model(model))))
        for asked in getattr(response.result[0], "tool_calls", []):
            self._adapter.note_new(asked["id"], asked["name"], asked["args"])
        return response

    async def _call_tool(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Value], blocking: bool
    ) -> _ToolOutput:
        asked, info = request.tool_call, request.runtime.execution_info
        described = ToolCall(asked["name"], asked["args"], id=asked["id"] or "")
        if info and asked["id"]:
            described.event_id = stable_id(info.thread_id, info.task_id, asked["id"], asked["name"], asked["args"])
        message = ToolMessage("", name=asked["name"], tool_call_id=asked["id"] or "")
        try:
            resumed = bool(info and info.thread_id) and not self._adapter.take_new(described)
            call = await self._adapter.begin(described, _run(info), blocking=blocking, resumed=resumed)
        except Denied as denied:
            return message.model_copy(update={"content": denied.reason, "status": "error"})
        except Paused as paused:
            while True:
                # It returns for each earlier resume, whose value approves nothing, and then raises.
                interrupt({"hookrail": interrupt_members(paused.interrupt), "message": paused.message, "tool_call": asked})

        async def invoke(changed: ToolCall) -> Value:
            nonlocal message
            try:
                output = await resolve(handler(request.override(tool_call={**asked, "args": changed.args})), blocking)
            except ParentCommand as command:
                output = command.args[0]
            if not isinstance(output, ToolMessage):
                return output
            message = output
            if output.status == "error":
                raise _ToolFailed(output.text)
            return output.content if output.artifact is None else output

        try:
            output = await call.run((lambda changed: complete(invoke(changed))) if blocking else invoke, signals=(GraphBubbleUp,))
        except Denied as denied:
            return message.model_copy(update={"content": denied.reason, "status": "error", "artifact": None})
        except _ToolFailed as failed:
            return message.model_copy(update={"content": str(failed), "artifact": None})
        if isinstance(output, ToolMessage):
            return output
        if isinstance(output, Command):
            return await self._hand_off(output, info, blocking)
        if isinstance(output, list) and any(isinstance(item, Command | ToolMessage) for item in output):
            several: Value = [
                await self._hand_off(item, info, blocking) if isinstance(item, Command) else item for item in output
            ]
            return several  # type: ignore[no-any-return]
        content = output if isinstance(output, list) and not call.handled_by else as_text(output)
        return message.model_copy(update={"content": content, "status": "success", "artifact": None})

    async def _hand_off(self, command: Command[Any], info: ExecutionInfo | None, blocking: bool) -> Command[Any]:
        """A tool hands off by returning a Command with `goto`."""
        targets: list[Value] = []
        for goto in [command.goto] if isinstance(command.goto, str | Send) else command.goto:
            target = goto.node if isinstance(goto, Send) else goto
            if target != "__end__":
                target = (await self._adapter.begin(Handoff(target), _run(info), blocking=blocking)).request.target
            targets.append(Send(target, goto.arg) if isinstance(goto, Send) else target)
        return replace(command, goto=targets) if targets else command


class _ToolFailed(Exception):
    """A failure that the tool node has already turned into a message."""


def _run(info: ExecutionInfo | None) -> Run:
    if not info:
        return {}
    # Only a LangGraph server names its runs. Elsewhere the thread is what spans a pause.
    thread = str(info.thread_id or "")
    return {"id": info.run_id or thread, "thread": thread}
