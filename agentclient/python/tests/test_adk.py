import asyncio
from typing import Any

import pytest
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.sessions import Session
from google.genai import types
from scenarios import Script, each_scenario, run_scenario

from hookrail_agents import Paused
from hookrail_agents.adk import HookrailPlugin

CONFIRMATION = "adk_request_confirmation"


class ScriptedModel(BaseLlm):
    script: Any
    takes_over: bool = False

    async def generate_content_async(self, llm_request, stream=False):
        script, last = self.script, llm_request.contents[-1].parts
        if script.kind == "stream":
            text = ""
            async for piece in script.apieces(last[0].text):
                text += piece
                yield LlmResponse(content=types.ModelContent(piece), partial=True)
            parts = [types.Part(text=text)]
        elif self.takes_over or script.kind == "model":
            parts = [types.Part(text=script.body(last[0].text))]
        elif results := [str(part.function_response.response) for part in last if part.function_response]:
            script.reads += results
            parts = [types.Part(text="Done.")]
        elif script.kind == "handoff":
            parts = [types.Part.from_function_call(name="transfer_to_agent", args={"agent_name": script.target})]
        else:
            parts = [types.Part.from_function_call(name=script.target, args=args) for args in script.inputs]
        counts = {"prompt_token_count": script.usage["input_tokens"], "candidates_token_count": script.usage["output_tokens"]}
        yield LlmResponse(content=types.ModelContent(parts), usage_metadata=types.GenerateContentResponseUsageMetadata(**counts))


def confirmations(events):
    return [call for event in events for call in event.get_function_calls() if call.name == CONFIRMATION]


async def drive(hooks, script, stored=None, confirmed=True):
    others = (
        [LlmAgent(name=script.target, model=ScriptedModel(model="other", script=script, takes_over=True))]
        if script.kind == "handoff"
        else []
    )
    model = ScriptedModel(model=script.model_name, script=script)
    agent = LlmAgent(name="first", model=model, tools=[script.tool()] if script.kind == "tool" else [], sub_agents=others)
    runner = InMemoryRunner(app=App(name="app", root_agent=agent, plugins=[HookrailPlugin(hooks)]))
    place = {"user_id": "u-4", "session_id": "s-1"}
    session = await runner.session_service.create_session(app_name="app", **place)
    script.session = lambda: runner.session_service.sessions["app"]["u-4"]["s-1"]
    part = types.Part(text=script.message)
    if stored:
        for event in Session.model_validate_json(stored).events:
            await runner.session_service.append_event(session, event)
        answer = types.FunctionResponse(
            id=confirmations(session.events)[-1].id, name=CONFIRMATION, response={"confirmed": confirmed}
        )
        part = types.Part(function_response=answer)
    config = RunConfig(streaming_mode=StreamingMode.SSE if script.kind == "stream" else StreamingMode.NONE)
    events = []
    async for event in runner.run_async(**place, new_message=types.UserContent([part]), run_config=config):
        events.append(event)
        if script.kind == "stream":
            # In ADK the last event holds the whole text, and takes the place of the partial ones.
            text, so_far = event.content.parts[0].text, "".join(script.streamed)
            assert event.partial or text.startswith(so_far)
            script.read_piece(text if event.partial else text.removeprefix(so_far))
    session = await runner.session_service.get_session(app_name="app", **place)
    if script.kind == "model":
        script.reads.append(events[-1].content.parts[0].text)
        assert session.events[0].content.parts[0].text == script.message, "the stored history keeps the user's own text"
    return session.model_dump_json() if confirmations(events) else None


@each_scenario("Google ADK")
def test_scenario(name, service):
    run_scenario(name, service, drive)


def test_only_hookrail_approves_and_the_tool_runs_once(hooks, service, tenant):
    script = Script("paused, then approved")
    stored = asyncio.run(drive(hooks, script))
    with pytest.raises(Paused):
        asyncio.run(drive(hooks, script, stored))
    after_early_confirmation = script.session().model_dump_json()
    service.approve(service.pending_approval(tenant))
    asyncio.run(drive(hooks, script, stored, confirmed=False))
    assert not script.received
    for session in (after_early_confirmation, stored):
        assert asyncio.run(drive(hooks, script, session)) is None
        assert len(script.received) == 1
