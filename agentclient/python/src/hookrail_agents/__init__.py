"""Hookrail's hooks around an agent's model calls, tool calls and handoffs."""

from ._call import current_call
from ._client import Hookrail
from ._errors import CallFailed, Denied, Paused
from ._observe import ObserveStats
from ._types import Decision, Handoff, Interrupt, ModelCall, Result, Run, ToolCall, Usage

__all__ = [
    "CallFailed",
    "Decision",
    "Denied",
    "Handoff",
    "Hookrail",
    "Interrupt",
    "ModelCall",
    "ObserveStats",
    "Paused",
    "Result",
    "Run",
    "ToolCall",
    "Usage",
    "current_call",
]
