import asyncio

import pytest
from loomflow import Agent
from loomflow.core.types import ModelChunk, Role, ToolCall, Usage
from loomflow.model.scripted import ScriptedModel, ScriptedTurn
from loomflow.team import Team
from scenarios import Script, each_scenario, run_scenario

from hookrail_agents import Denied
from hookrail_agents.loomflow import govern


class ScenarioModel:
    def __init__(self, script, takes_over=False):
        self.script, self.name, self.takes_over = script, script.model_name, takes_over

    async def stream(self, messages, **_):
        script = self.script
        if script.kind == "stream":
            async for piece in script.apieces(messages[-1].content):
                yield ModelChunk(kind="text", text=piece)
        elif self.takes_over or script.kind == "model":
            yield ModelChunk(kind="text", text=script.body(messages[-1].content))
        elif results := [message.content for message in messages if message.role == Role.TOOL]:
            script.reads += results
            yield ModelChunk(kind="text", text="Done.")
        elif script.kind == "handoff":
            yield ModelChunk(kind="tool_call", tool_call=ToolCall(tool="handoff", args={"target": script.target}))
        else:
            for args in script.inputs:
                yield ModelChunk(kind="tool_call", tool_call=ToolCall(tool=script.target, args=args))
        yield ModelChunk(kind="finish", finish_reason="stop", usage=Usage(**script.usage))


async def drive(hooks, script, stored=None):
    agent = Agent(
        "Help.", model=ScenarioModel(script), tools=[script.tool()] if script.kind == "tool" else [], auto_extract=False
    )
    if script.kind == "handoff":
        other = Agent("Take over.", model=ScenarioModel(script, takes_over=True), auto_extract=False)
        agent = Team.swarm({"first": agent, script.target: other}, "first", model="echo")
    govern(hooks, agent)
    if script.kind == "stream":
        async for event in agent.stream(script.message):
            assert "bo@" not in repr(event)
            if event.kind.value == "model_chunk":
                script.read_piece(event.payload["chunk"].get("text") or "")
        return None
    result = await agent.run(script.message, session_id=stored or "s-1")
    if script.kind == "model":
        script.reads.append(result.output)
    # loomflow has no pause. The model reads that the call waits, and makes it again in a later run of the session.
    return "s-1" if any("approval" in read for read in script.reads) and not stored else None


@each_scenario("loomflow")
def test_scenario(name, service):
    run_scenario(name, service, drive)


def test_a_model_that_does_not_stream_and_the_memorys_own_calls_are_governed(hooks):
    script, prompts = Script("changed"), []

    class Recording(ScriptedModel):
        def complete(self, messages, **options):
            prompts.append(("complete", messages))
            return super().complete(messages, **options)

        def stream(self, messages, **options):
            prompts.append(("stream", messages))
            return super().stream(messages, **options)

    turns = [ScriptedTurn(tool_calls=[ToolCall(tool="deploy", args=script.inputs[0])]), ScriptedTurn("Ask cy@example.org")]
    agent = govern(hooks, Agent("Help.", model=Recording(turns), tools=[script.tool()], auto_extract=True))

    async def run():
        result = await agent.run("I am al@example.org, and I live in Oslo.", user_id="u-4")
        await agent.aclose()
        return result.output

    assert asyncio.run(run()) == "Ask [REDACTED]"
    assert script.received == [{"q": "web", "env": "staging"}]
    assert [kind for kind, _ in prompts] == ["complete", "complete", "stream"] and "@example" not in repr(prompts)


def test_a_denied_model_call_ends_a_stream(hooks):
    async def run():
        agent = govern(hooks, Agent("Help.", model=ScenarioModel(Script("a model call is over budget"))))
        return [event async for event in agent.stream("Hi.")]

    with pytest.raises(Denied):
        asyncio.run(run())
