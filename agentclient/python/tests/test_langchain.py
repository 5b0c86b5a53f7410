import asyncio
import base64
import json
import pickle
import re
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from scenarios import Script, each_scenario, run_scenario
from service import ROOT, dead_address

from hookrail_agents import Denied, Hookrail
from hookrail_agents.langchain import HookrailMiddleware

THREAD = {"configurable": {"thread_id": "thread-1"}}


class ScriptedModel(BaseChatModel):
    script: Any
    model_name: str

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[tool.name for tool in tools])

    def _usage(self):
        return {**self.script.usage, "total_tokens": sum(self.script.usage.values())}

    def _generate(self, messages, stop=None, run_manager=None, **_):
        script = self.script
        if script.kind == "model":
            message = AIMessage(script.body(messages[-1].content), usage_metadata=self._usage())
        elif results := [message.text for message in messages if isinstance(message, ToolMessage)]:
            script.reads += results
            message = AIMessage("Done.")
        else:
            name = "transfer" if script.kind == "handoff" else script.target
            calls = [{"name": name, "args": args or {}, "id": f"call_{i}"} for i, args in enumerate(script.inputs)]
            message = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        for piece in self.script.pieces(messages[-1].content):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=self._usage()))


def build(hooks, script, saver=None):
    model, middleware = ScriptedModel(script=script, model_name=script.model_name), [HookrailMiddleware(hooks)]
    if script.kind != "handoff":
        return create_agent(model, [tool(script.tool())], middleware=middleware, checkpointer=saver)
    transfer = tool("transfer", description="Hands off.")(lambda: Command(goto=script.target, graph=Command.PARENT))
    graph = StateGraph(MessagesState).add_node("first", create_agent(model, [transfer], middleware=middleware))
    return graph.add_node(script.target, lambda _: script.body() and None).add_edge(START, "first").compile()


def store(saver):
    storage = {thread: {ns: dict(saved) for ns, saved in spaces.items()} for thread, spaces in saver.storage.items()}
    return base64.b64encode(pickle.dumps((storage, dict(saver.writes), dict(saver.blobs)))).decode()


def load(stored):
    saver = InMemorySaver()
    if stored:
        storage, writes, blobs = pickle.loads(base64.b64decode(stored))
        saver.storage["thread-1"].update(storage["thread-1"])
        saver.writes.update(writes)
        saver.blobs.update(blobs)
    return saver


def driver(blocking):
    async def drive(hooks, script, stored=None):
        saver = load(stored)
        agent, given = build(hooks, script, saver), Command(resume=True) if stored else {"messages": [script.message]}
        if script.kind == "stream":
            if blocking:
                for chunk, _ in agent.stream(given, THREAD, stream_mode="messages"):
                    script.read_piece(chunk.text)
            else:
                async for chunk, _ in agent.astream(given, THREAD, stream_mode="messages"):
                    script.read_piece(chunk.text)
            assert agent.get_state(THREAD).values["messages"][-1].text == "".join(script.streamed)
            return None
        state = agent.invoke(given, THREAD) if blocking else await agent.ainvoke(given, THREAD)
        if script.kind == "model":
            script.reads.append(state["messages"][-1].text)
            assert state["messages"][0].text == script.message, "the stored history keeps the user's own text"
        return store(saver) if "__interrupt__" in state else None

    return drive


@each_scenario("LangChain, LangGraph")
@pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
def test_scenario(name, service, blocking):
    run_scenario(name, service, driver(blocking), blocking=blocking)


def test_only_hookrail_approves_and_the_tool_runs_once(hooks, service, tenant):
    script, drive = Script("paused, then approved"), driver(True)
    stored = asyncio.run(drive(hooks, script))
    for _ in range(2):
        stored = asyncio.run(drive(hooks, script, stored))
        assert stored and not script.received
    service.approve(service.pending_approval(tenant))
    for _ in range(2):
        assert asyncio.run(drive(hooks, script, stored)) is None
    assert len(script.received) == 1


def test_the_manuals_example_pauses_and_resumes(hooks, service, tenant, capsys):
    section = (ROOT / "docs/python.md").read_text().split("### LangChain")[1]
    pause, resume = re.findall(r"```python\n(.*?)```", section, re.DOTALL)[:2]
    script = Script("paused, then approved")
    names = {"hooks": hooks, "model": ScriptedModel(script=script, model_name="m"), "tools": [tool(script.tool())]}
    exec(pause, names)
    assert not script.received
    service.approve(capsys.readouterr().out.split()[-1])
    exec(resume, names)
    assert len(script.received) == 1
    assert {(record["run"]["id"], record["run"]["user"]) for record in service.records(tenant)} == {("chat-1", "u-4")}


def test_a_resume_does_not_fail_open_and_a_new_call_does(hooks, tenant):
    script, drive = Script("paused, then approved"), driver(True)
    stored = asyncio.run(drive(hooks, script))
    with dead_address() as dead, Hookrail(f"nats://{dead}", tenant=tenant, agent="bot", timeout=0.1, fail_open=True) as lenient:
        asyncio.run(drive(lenient, script, stored))
        assert not script.received
        asyncio.run(drive(lenient, script))
        assert script.received


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_llm_new_token(self, token, **details):
        self.heard.append(repr((token, details)))

    def on_llm_end(self, response, **_):
        self.heard.append(repr(response))


class BlockModel(ScriptedModel):
    def _stream(self, messages, stop=None, run_manager=None, **_):
        blocks = [
            {"type": "thinking", "thinking": "Ask al@exa", "index": 0},
            {"type": "thinking", "thinking": "mple.org", "signature": "sig", "index": 0},
            {"type": "text", "text": "Please write to bo@exa", "index": 1},
            {"type": "text", "text": "mple.org", "index": 1},
        ]
        for block in blocks:
            chunk = ChatGenerationChunk(message=AIMessageChunk([block]))
            if run_manager:
                run_manager.on_llm_new_token(json.dumps(block), chunk=chunk)
            yield chunk


def test_callbacks_get_no_unchecked_token(hooks):
    listener = Listener()
    model = BlockModel(script=None, model_name="blocks", callbacks=[listener])
    agent = create_agent(model, middleware=[HookrailMiddleware(hooks)])
    *_, (_, state) = agent.stream({"messages": ["Hi."]}, stream_mode=["messages", "values"])
    assert state["messages"][-1].content == [
        {"type": "thinking", "thinking": "Ask [REDACTED]", "signature": "sig", "index": 0},
        {"type": "text", "text": "Please write to [REDACTED]", "index": 1},
    ]
    assert listener.heard and "@exa" not in "".join(listener.heard)


@pytest.mark.filterwarnings("ignore:.*stream_events")
def test_the_event_protocol_gets_no_unchecked_token(hooks):
    agent = create_agent(BlockModel(script=None, model_name="blocks"), middleware=[HookrailMiddleware(hooks)])
    events = repr(list(agent.stream_events({"messages": ["Hi."]}, version="v3")))
    assert "[REDACTED]" in events and "@exa" not in events


def test_a_changed_prompt_keeps_images_ids_and_cache_marks(hooks):
    seen = []

    class Recording(FakeMessagesListChatModel):
        def _generate(self, messages, *args, **kwargs):
            seen.append(messages)
            return super()._generate(messages, *args, **kwargs)

    image = {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}
    text = {"type": "text", "text": "I am al@example.org", "cache_control": {"type": "ephemeral"}}
    model = Recording(responses=[AIMessage("One."), AIMessage("Two.")])
    agent = create_agent(model, system_prompt="Help bo@example.org", middleware=[HookrailMiddleware(hooks)])
    replies = [agent.invoke({"messages": [HumanMessage([text, image], id="m-1")]})["messages"][-1].text for _ in range(2)]
    system, human = seen[0]
    assert (system.type, system.text, human.id) == ("system", "Help [REDACTED]", "m-1")
    assert human.content == [{**text, "text": "I am [REDACTED]"}, image]
    assert replies == ["One.", "Two."]


def test_a_bare_tool_node(hooks):
    script, middleware = Script("changed"), HookrailMiddleware(hooks)
    node = ToolNode([tool(script.tool())], wrap_tool_call=middleware.wrap_tool_call, awrap_tool_call=middleware.awrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    asked = AIMessage("", tool_calls=[{"name": "deploy", "args": script.inputs[0], "id": "call_0"}])
    assert graph.invoke({"messages": [asked]})["messages"][-1].text == "Ask [REDACTED] now."
    assert script.received == [{"q": "web", "env": "staging"}]


def test_a_denied_model_call_ends_a_stream(hooks):
    with pytest.raises(Denied):
        list(build(hooks, Script("a model call is over budget")).stream({"messages": ["Hi."]}, stream_mode="messages"))


def test_cache_writes_by_their_lifetime_are_passed_on(hooks, service, tenant):
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20}
    usage = {"input_tokens": 50, "output_tokens": 1, "total_tokens": 51, "input_token_details": details}
    model = FakeMessagesListChatModel(responses=[AIMessage("Done.", usage_metadata=usage)])
    create_agent(model, middleware=[HookrailMiddleware(hooks)]).invoke({"messages": ["Hi."]})
    recorded = service.records(tenant)[-1]["result"]["usage"]
    assert (recorded["cache_write_tokens"], recorded["cache_write_1h_tokens"]) == (30, 20)
