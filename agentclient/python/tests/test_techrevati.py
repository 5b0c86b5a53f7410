import asyncio
import json

import pytest
from scenarios import each_scenario, run_scenario
from techrevati.runtime import AgentSession, HookContext, UsageSnapshot

from hookrail_agents import Denied, Paused
from hookrail_agents.techrevati import Answered, HookrailHook


def driver(blocking):
    async def drive(hooks, script, stored=None):
        hook = HookrailHook(hooks, usage=lambda _: UsageSnapshot(**script.usage))
        runtime = AgentSession(role="first", phase="work", hooks=[hook])

        async def run_sync(session, ctx):
            if script.kind == "tool":
                return session.run_tool(script.target, lambda: script.body(ctx.args), hook_ctx=ctx)
            if script.kind == "model":
                return session.run_turn(lambda: script.body(ctx.prompt), model=script.target, hook_ctx=ctx)[0]
            return script.body(session.handoff_to(script.target, "It knows more."))

        async def run_async(session, ctx):
            async def body():
                return script.body(ctx.args if script.kind == "tool" else ctx.prompt)

            if script.kind == "tool":
                return await session.arun_tool(script.target, body, hook_ctx=ctx)
            if script.kind == "model":
                return (await session.arun_turn(body, model=script.target, hook_ctx=ctx))[0]
            return script.body(await session.ahandoff_to(script.target, "It knows more."))

        async def call(given):
            # The runtime has no loop of its own, so this is the program's part.
            ctx = HookContext(role="first", phase="work", **{"args" if script.kind == "tool" else "prompt": given})
            try:
                if script.kind == "stream":
                    async with runtime.asession() as session:
                        chunks = hook.stream(ctx, lambda: script.apieces(ctx.prompt))
                        async for event in session.arun_turn_stream(chunks, model=script.target, hook_ctx=ctx):
                            script.read_piece(event.payload.get("delta", ""))
                elif blocking:
                    with runtime.session() as session:
                        script.reads.append(await run_sync(session, ctx))
                else:
                    async with runtime.asession() as session:
                        script.reads.append(await run_async(session, ctx))
            except Answered as answered:
                script.reads.append(answered.output)
            except Denied as denied:
                script.denials.append(denied.code)
                script.reads.append(denied.reason)
            except Paused:
                return json.dumps([given])

        calls = [call(given) for given in (json.loads(stored) if stored else script.inputs)]
        return (await calls[0]) if len(calls) == 1 else next(filter(None, await asyncio.gather(*calls)), None)

    return drive


@each_scenario("techrevati-runtime")
@pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
def test_scenario(name, service, blocking):
    run_scenario(name, service, driver(blocking), blocking=blocking, in_framework=False)
