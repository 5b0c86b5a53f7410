"""OpenAI Agents: `govern(hooks, agent)`."""

import copy
import json
import weakref
from collections.abc import Collection
from typing import Any, TypeVar

import agents
from agents import Agent, FunctionTool, Model, ModelProvider, MultiProvider, RunContextWrapper, Tool
from agents.tool import (
    _get_function_tool_invoke_context,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from ._adapter import Adapter, stable_id
from ._call import Call
from ._client import Hookrail
from ._errors import Denied, Paused
from ._openai_model import CODEC, GovernedModel, current_trace_run
from ._types import Handoff, ToolCall, Value

__all__ = ["govern"]

A = TypeVar("A", bound=Agent[Any])

# These run in the agent's own process, but not as functions.
_LOCAL_TOOLS = (agents.ShellTool, agents.LocalShellTool, agents.ApplyPatchTool, agents.ComputerTool, agents.CustomTool)
# A shorter id, such as call_0, is a counter that other runs use too.
_UNIQUE_ID_LENGTH = 16


def govern(hooks: Hookrail, agent: A, *, model_provider: ModelProvider | None = None, unchecked_tools: Collection[str] = ()) -> A:
    """Puts the hooks around `agent` and every agent that it can reach, in place, and returns it.

    `model_provider` resolves models that are given by name, in place of the RunConfig's.
    `unchecked_tools` names the shell, patch, computer and custom tools that may run although no tool hook sees them.
    """
    _Governor(hooks, model_provider or MultiProvider(), unchecked_tools).attach(agent)
    return agent


class _StillPaused(Paused, agents.AgentsException):
    """The runner passes its own kind of exception on as it is."""


class _Governor(Adapter):
    def __init__(self, hooks: Hookrail, provider: ModelProvider, unchecked_tools: Collection[str]) -> None:
        super().__init__(hooks, CODEC)
        self._provider, self._unchecked_tools = provider, unchecked_tools
        # What an approval check was told, for the call that follows it: the two are one event.
        self._decided: dict[tuple[int, str], Call[ToolCall] | Denied] = {}

    def attach(self, agent: Agent[Any]) -> None:
        """Also runs before each turn, for what has been added to the agent or to a clone of it."""
        if not isinstance(agent.model, GovernedModel):
            model = agent.model
            agent.model = GovernedModel(self, model if isinstance(model, Model) else lambda: self._provider.get_model(model))
        elif agent.model.adapter.hooks is not self.hooks:
            raise ValueError(f"the agent {agent.name} is governed by another client")
        if not hasattr(agent, "_hookrail_governor"):
            agent.__class__ = _governed_class(type(agent), self)
            for tool in agent.tools:
                self._check(tool)
        agent.handoffs = [self._govern_handoff(agent, handoff) for handoff in agent.handoffs]

    def _check(self, tool: Tool) -> None:
        if isinstance(tool, _LOCAL_TOOLS) and tool.name not in self._unchecked_tools:
            raise TypeError(
                f"no tool hook sees a {type(tool).__name__}; make {tool.name} a function tool, or list it in unchecked_tools"
            )
        inner = getattr(tool, "_agent_instance", None)
        if isinstance(inner, Agent) and not hasattr(inner, "_hookrail_governor"):
            self.attach(inner)

    def govern_tool(self, tool: Tool) -> Tool:
        self._check(tool)
        if not isinstance(tool, FunctionTool):
            return tool
        # The SDK would turn an error into a result before the hooks could see that the call failed.
        raising, governed = set_function_tool_failure_error_function(copy.copy(tool), None), copy.copy(tool)

        async def needs_approval(context: RunContextWrapper[Any], args: dict[str, Value], call_id: str) -> bool:
            own = await evaluate_function_tool_approval(tool, context, json.dumps(args), call_id)
            if own.outcome == "require_approval":
                return True
            key = (id(context.usage), stable_id(call_id, tool.qualified_name, args))
            if key not in self._decided:
                try:
                    self._decided[key] = await self._begin_tool(tool, context, args, call_id)
                except Paused:
                    return True
                except Denied as denied:
                    self._decided[key] = denied.with_traceback(None)
                weakref.finalize(context, self._decided.pop, key, None)
            return False

        async def invoke(context: ToolContext[Any], arguments: str) -> Value:
            try:
                args = json.loads(arguments or "{}")
            except ValueError:
                args = arguments
            call = self._decided.pop((id(context.usage), stable_id(context.tool_call_id, tool.qualified_name, args)), None)
            try:
                # With no approval check before it, the call was approved in the SDK, which only makes Hookrail decide again.
                call = call or await self._begin_tool(tool, context, args, context.tool_call_id)
            except Paused as paused:
                raise _StillPaused(paused.interrupt, paused.hook, paused.message, paused._event) from None
            except Denied as denied:
                call = denied
            if isinstance(call, Denied):
                return call.reason

            def run(changed: ToolCall) -> Value:
                context.tool_arguments = json.dumps(changed.args) if is_changed else arguments
                return raising.on_invoke_tool(_get_function_tool_invoke_context(raising, context), context.tool_arguments)  # type: ignore[arg-type]

            is_changed = "tool" in call.decision.get("changes", {})
            try:
                return await call.run(run)
            except Denied as denied:
                return denied.reason
            except Exception as error:
                result = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
                if result is None:
                    raise
                return result

        governed.needs_approval, governed.on_invoke_tool = needs_approval, invoke
        return governed

    async def _begin_tool(self, tool: FunctionTool, context: RunContextWrapper[Any], args: Value, call_id: str) -> Call[ToolCall]:
        scope = None if len(call_id) >= _UNIQUE_ID_LENGTH else (self.hooks._sender.run().get("id"), context.usage.requests)
        request = ToolCall(tool.name, args, id=call_id, event_id=stable_id(scope, call_id, tool.qualified_name, args))
        request.kind = "agent" if tool._is_agent_tool else None
        if annotations := tool.mcp_annotations:
            hints = annotations.model_dump(by_alias=True)
            request.destructive, request.read_only = bool(hints.get("destructiveHint")), bool(hints.get("readOnlyHint"))
        return await self.begin(request, current_trace_run(), resumed=not self.take_new(request))

    def _govern_handoff(self, agent: Agent[Any], given: Value) -> Value:
        if hasattr(getattr(given, "on_invoke_handoff", None), "_hookrail_unchecked"):
            return given
        handoff = agents.handoff(given) if isinstance(given, Agent) else given
        if isinstance(target := handoff._agent_ref and handoff._agent_ref(), Agent) and not hasattr(target, "_hookrail_governor"):
            self.attach(target)

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            request = Handoff(handoff.agent_name, from_agent=agent.name, context=json.loads(arguments or "{}") or None)
            changed, chosen = (await self.begin(request, current_trace_run())).request, handoff.on_invoke_handoff
            if changed.target != handoff.agent_name:
                others: Value = [other for other in agent.handoffs if getattr(other, "agent_name", None) == changed.target]
                if not others:
                    raise Denied("hook_error", "", "A hook rerouted the handoff to an agent that this one cannot hand off to.")
                chosen = others[0].on_invoke_handoff._hookrail_unchecked
            target: Agent[Any] = await chosen(
                context, arguments if changed.context is request.context else json.dumps(changed.context)
            )
            self.attach(target)
            return target

        vars(invoke)["_hookrail_unchecked"] = handoff.on_invoke_handoff
        governed = copy.copy(handoff)
        governed.on_invoke_handoff = invoke
        return governed


def _governed_class(base: type[Agent[Any]], governor: _Governor) -> type[Agent[Any]]:
    """Tools are wrapped as the runner lists them, which takes in an MCP server's tools, and holds for a clone."""

    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
        governor.attach(self)
        return [governor.govern_tool(tool) for tool in await base.get_all_tools(self, run_context)]

    return type(base.__name__, (base,), {"get_all_tools": get_all_tools, "_hookrail_governor": governor})
