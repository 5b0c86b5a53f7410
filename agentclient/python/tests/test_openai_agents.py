import asyncio
import json
import sys

import agents
import pytest
from agents import Agent, Model, ModelResponse, Runner, RunState, function_tool
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types import responses
from scenarios import Script, each_scenario, run_scenario
from service import dead_address

from hookrail_agents import Denied, Hookrail, Paused
from hookrail_agents.openai_agents import govern

agents.set_tracing_disabled(True)

MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("deployer")
server.tool("deploy")(lambda env: f"{env} for bo@example.org")
server.run()
"""


class ScenarioModel(Model):
    def __init__(self, script, takes_over=False):
        self.script, self.model, self.takes_over = script, script.model_name, takes_over

    async def get_response(self, system_instructions, input, *_, **__):
        script = self.script
        if self.takes_over or script.kind == "model":
            output = [assistant_message(script.body(input[-1].get("content")))]
        elif results := [item["output"] for item in input if item.get("type") == "function_call_output"]:
            script.reads += results
            output = [assistant_message("Done.")]
        else:
            name = f"transfer_to_{script.target}" if script.kind == "handoff" else script.target
            output = [function_call(name, json.dumps(args or {}), call_id=f"call_{i}") for i, args in enumerate(script.inputs)]
        return ModelResponse(output, agents.Usage(requests=1, **script.usage), None)

    async def stream_response(self, system_instructions, input, *_, **__):
        text, place = "", {"item_id": "msg_1", "output_index": 0, "content_index": 0, "sequence_number": 0, "logprobs": []}
        async for piece in self.script.apieces(input[-1]["content"]):
            text += piece
            yield responses.ResponseTextDeltaEvent(type="response.output_text.delta", delta=piece, **place)
        yield responses.ResponseTextDoneEvent(type="response.output_text.done", text=text, **place)
        usage = responses.ResponseUsage.construct(**self.script.usage, total_tokens=17)
        response = responses.Response.construct(id="resp_1", output=[assistant_message(text)], usage=usage, status="completed")
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=1)


def build(hooks, script):
    agent = Agent("first", model=ScenarioModel(script))
    if script.kind == "handoff":
        agent.handoffs = [Agent(script.target, model=ScenarioModel(script, takes_over=True), handoffs=[agent])]
    elif script.kind == "tool":
        agent.tools = [function_tool(script.tool(), failure_error_function=lambda _, error: str(error))]
    return govern(hooks, agent)


async def drive(hooks, script, stored=None):
    agent, given = build(hooks, script), script.message
    if script.kind == "stream":
        result = Runner.run_streamed(agent, given)
        async for event in result.stream_events():
            if event.type == "raw_response_event":
                assert "bo@" not in event.data.model_dump_json()
                script.read_piece(getattr(event.data, "delta", ""))
        assert result.final_output == "".join(script.streamed)
        return None
    if stored:
        given = await RunState.from_string(agent, stored)
        for interruption in given.get_interruptions():
            given.approve(interruption)
    result = await Runner.run(agent, given)
    if script.kind == "model":
        script.reads.append(result.final_output)
        assert result.to_input_list()[0]["content"] == script.message, "the stored history keeps the user's own text"
    return result.to_state().to_string() if result.interruptions else None


@each_scenario("OpenAI Agents")
def test_scenario(name, service):
    run_scenario(name, service, drive)


def test_only_hookrail_approves_and_the_tool_runs_once(hooks, service, tenant):
    script = Script("paused, then approved")
    stored = asyncio.run(drive(hooks, script))
    with pytest.raises(Paused):
        asyncio.run(drive(hooks, script, stored))
    assert not script.received
    service.approve(service.pending_approval(tenant))
    for _ in range(2):
        assert asyncio.run(drive(hooks, script, stored)) is None
    assert len(script.received) == 1


def test_a_resume_does_not_fail_open_and_a_new_call_does(hooks, tenant):
    script = Script("paused, then approved")
    stored = asyncio.run(drive(hooks, script))
    with dead_address() as dead, Hookrail(f"nats://{dead}", tenant=tenant, agent="bot", timeout=0.1, fail_open=True) as lenient:
        asyncio.run(drive(lenient, script, stored))
        assert not script.received
        asyncio.run(drive(lenient, script))
        assert script.received


def test_an_agent_behind_a_tool_and_a_clone_are_governed(hooks):
    script = Script("denied")
    inner = Agent("inner", model=ScenarioModel(script), tools=[function_tool(script.tool())])
    model = ScriptedModel([[function_call("ask", '{"input": "Go."}', call_id="c-1")], [assistant_message("Done.")]])
    outer = govern(hooks, Agent("outer", model=ScriptedModel())).clone(model=model, tools=[inner.as_tool("ask", "Asks.")])
    asyncio.run(Runner.run(outer, "I am al@example.org"))
    assert (script.received, script.reads) == ([], ["Tables may not be dropped."])
    assert model.first_call.input[0]["content"] == "I am [REDACTED]"


def test_a_streamed_run_with_a_tool_call_and_an_answer(hooks):
    script = Script("changed")
    model = ScriptedModel(
        [[function_call("deploy", '{"q": "web", "env": "x"}', call_id="c-1")], [assistant_message("Ask al@example.org")]]
    )

    async def run(model):
        result = Runner.run_streamed(govern(hooks, Agent("a", model=model, tools=[function_tool(script.tool())])), "Go.")
        events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
        assert "@example" not in repr(events)
        return result.final_output, "".join(event.delta for event in events if event.type == "response.output_text.delta")

    assert asyncio.run(run(model)) == ("Ask [REDACTED]",) * 2
    assert script.received == [{"q": "web", "env": "staging"}]
    assert asyncio.run(run(ScenarioModel(Script("a model call is answered")))) == ("We are closed.",) * 2


def test_a_tools_own_approval_still_holds(hooks):
    script = Script("allowed")
    agent = govern(hooks, Agent("a", model=ScenarioModel(script), tools=[function_tool(script.tool(), needs_approval=True)]))
    assert asyncio.run(Runner.run(agent, "Go.")).interruptions and not script.received


def test_a_tool_that_no_hook_would_see_is_refused(hooks):
    shell = agents.ShellTool(executor=lambda _: "")
    with pytest.raises(TypeError, match="unchecked_tools"):
        govern(hooks, Agent("a", model=ScriptedModel(), tools=[shell]))
    govern(hooks, Agent("a", model=ScriptedModel(), tools=[shell]), unchecked_tools=["shell"])


def test_a_handoff_that_is_added_later_is_governed(hooks):
    script = Script("a handoff is denied")
    agent = govern(hooks, Agent("first", model=ScenarioModel(script)))
    agent.handoffs.append(Agent("admin", model=ScenarioModel(script, takes_over=True)))
    with pytest.raises(Denied):
        asyncio.run(Runner.run(agent, "Go."))


def test_a_pause_inside_an_agent_that_is_a_tool(hooks, service, tenant):
    script = Script("paused, then approved")

    def outer(*steps):
        inner = Agent("inner", model=ScenarioModel(script), tools=[function_tool(script.tool())])
        return govern(hooks, Agent("outer", model=ScriptedModel(steps), tools=[inner.as_tool("ask", "Asks.")]))

    async def run():
        stored = (
            (await Runner.run(outer([function_call("ask", '{"input": "Go."}', call_id="c-1")]), "Go.")).to_state().to_string()
        )
        service.approve(service.pending_approval(tenant))
        agent = outer([assistant_message("Done.")])
        state = await RunState.from_string(agent, stored)
        state.approve(*state.get_interruptions())
        return (await Runner.run(agent, state)).final_output

    assert asyncio.run(run()) == "Done." and script.reads == ["Refunded."]


def test_an_mcp_servers_tools_are_governed(hooks, tmp_path):
    (tmp_path / "server.py").write_text(MCP_SERVER)
    model = ScriptedModel([[function_call("deploy", '{"env": "production"}', call_id="c-1")], [assistant_message("Done.")]])

    async def run():
        command = {"command": sys.executable, "args": [str(tmp_path / "server.py")]}
        async with MCPServerStdio(command, client_session_timeout_seconds=100) as server:
            result = await Runner.run(govern(hooks, Agent("a", model=model, mcp_servers=[server])), "Go.")
        return repr(result.to_input_list())

    assert "staging for [REDACTED]" in asyncio.run(run())
