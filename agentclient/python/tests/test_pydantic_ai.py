import asyncio
import datetime

from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, messages
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.tools import DeferredToolResults
from pydantic_ai.usage import RequestUsage
from scenarios import Script, each_scenario, run_scenario

from hookrail_agents.pydantic_ai import HookrailCapability


class CountedModel(FunctionModel):
    """FunctionModel estimates a stream's usage."""

    def request_stream(self, *arguments):
        manager, usage = super().request_stream(*arguments), self.usage

        class Counted:
            __aexit__ = manager.__aexit__

            async def __aenter__(self):
                stream = await manager.__aenter__()
                stream.__class__ = type("Stream", (type(stream),), {"usage": usage})
                return stream

        return Counted()


def build(hooks, script):
    def reply(history, _):
        if script.kind == "model":
            parts = [messages.TextPart(script.body(history[-1].parts[-1].content))]
        elif results := [part.content for part in history[-1].parts if isinstance(part, messages.ToolReturnPart)]:
            script.reads += results
            parts = [messages.TextPart("Done.")]
        else:
            parts = [messages.ToolCallPart(script.target, args, f"call_{i}") for i, args in enumerate(script.inputs)]
        return messages.ModelResponse(parts, usage=RequestUsage(**script.usage))

    model = CountedModel(
        reply, stream_function=lambda history, _: script.apieces(history[-1].parts[-1].content), model_name=script.model_name
    )
    model.usage = RequestUsage(**script.usage)
    return Agent(model, tools=[script.tool()], output_type=[str, DeferredToolRequests], capabilities=[HookrailCapability(hooks)])


async def drive(hooks, script, stored=None):
    assert script.kind != "handoff", "the framework has no handoffs"
    agent = build(hooks, script)
    if script.kind == "stream":
        async with agent.run_stream(script.message) as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                script.read_piece(piece)
            assert await result.get_output() == "".join(script.streamed)
        return None
    if stored:
        history = messages.ModelMessagesTypeAdapter.validate_json(stored)
        result = await agent.run(message_history=history, deferred_tool_results=DeferredToolResults(approvals={"call_0": True}))
    else:
        result = await agent.run(script.message)
    if script.kind == "model":
        script.reads.append(result.output)
        assert result.all_messages()[0].parts[-1].content == script.message, "the stored history keeps the user's own text"
    return result.all_messages_json().decode() if isinstance(result.output, DeferredToolRequests) else None


@each_scenario("Pydantic AI")
def test_scenario(name, service):
    run_scenario(name, service, drive)


def test_only_hookrail_approves_and_the_tool_runs_once(hooks, service, tenant):
    script = Script("paused, then approved")
    stored = asyncio.run(drive(hooks, script, asyncio.run(drive(hooks, script))))
    assert stored and not script.received
    service.approve(service.pending_approval(tenant))
    for _ in range(2):
        assert asyncio.run(drive(hooks, script, stored)) is None
    assert len(script.received) == 1


def test_a_streamed_run_masks_instructions_and_retries_and_keeps_types(hooks):
    prompts, days = [], []

    async def stream(history, info):
        prompts.append(repr((history, info.instructions)))
        if len(prompts) == 1:
            yield {0: DeltaToolCall("book", '{"day": "2030-01-02"}', tool_call_id="c-1")}
        else:
            yield "Ask bo@exa"
            yield "mple.org"

    agent = Agent(
        FunctionModel(stream_function=stream), instructions="Help al@example.org", capabilities=[HookrailCapability(hooks)]
    )

    @agent.tool_plain
    def book(day: datetime.date) -> str:
        days.append(day)
        raise ModelRetry("Taken by cy@example.org")

    async def run():
        async with agent.run_stream_events("Go.") as events:
            return [event async for event in events]

    events = asyncio.run(run())
    assert events[-1].result.output == "Ask [REDACTED]"
    assert days == [datetime.date(2030, 1, 2)]
    assert "Taken by [REDACTED]" in prompts[1] and "@exa" not in repr((prompts, events[:-1]))


def test_an_answer_in_a_stream(hooks):
    async def run():
        async with build(hooks, Script("a model call is answered")).run_stream("Hi.") as result:
            return await result.get_output()

    assert asyncio.run(run()) == "We are closed."


def test_one_hour_cache_writes_are_passed_on(hooks, service, tenant):
    usage = RequestUsage(input_tokens=50, cache_write_tokens=30, details={"ephemeral_1h_input_tokens": 20})
    model = FunctionModel(lambda *_: messages.ModelResponse([messages.TextPart("Done.")], usage=usage))
    asyncio.run(Agent(model, capabilities=[HookrailCapability(hooks)]).run("Hi."))
    assert service.records(tenant)[-1]["result"]["usage"]["cache_write_1h_tokens"] == 20
