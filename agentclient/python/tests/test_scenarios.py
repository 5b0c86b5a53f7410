import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenarios import each_scenario, run_scenario

from hookrail_agents import Denied, Handoff, ModelCall, Paused, Usage


def model(script):
    def call(request):
        request.usage = Usage(**script.usage)
        return script.pieces(request.prompt) if script.kind == "stream" else script.body(request.prompt)

    return call


def note(script, outcomes):
    for outcome in outcomes:
        if isinstance(outcome, Paused):
            return outcome.to_json()
        if isinstance(outcome, Denied):
            script.denials.append(outcome.code)
        if not isinstance(outcome, Exception | str):
            raise outcome
        script.reads.append(str(outcome))


async def drive_sync(hooks, script, stored=None):
    # This blocks a running event loop, as a synchronous tool in an asynchronous program does.
    if script.kind == "tool":
        tool = hooks.tool(script.tool())
        if stored:
            return note(script, [hooks.resume(Paused.from_json(stored), tool)])
        with ThreadPoolExecutor() as pool:
            calls = [pool.submit(contextvars.copy_context().run, tool, **args) for args in script.inputs]
        return note(script, [call.exception() or call.result() for call in calls])
    if script.kind == "model":
        script.reads.append(hooks.call(ModelCall(script.target, script.message), model(script)).output)
    elif script.kind == "stream":
        for piece in hooks.stream(ModelCall(script.target, script.message), model(script)):
            script.read_piece(piece)
    else:
        hooks.call(Handoff(script.target), script.body)


async def drive_async(hooks, script, stored=None):
    @hooks.tool(name=script.target)
    async def tool(**args):
        return script.body(args)

    def pieces(request):
        request.usage = Usage(**script.usage)
        return script.apieces(request.prompt)

    if stored:
        return note(script, [await hooks.resume(Paused.from_json(stored), tool)])
    if script.kind == "tool":
        return note(script, await asyncio.gather(*(tool(**args) for args in script.inputs), return_exceptions=True))
    if script.kind == "model":
        script.reads.append((await hooks.acall(ModelCall(script.target, script.message), model(script))).output)
    elif script.kind == "stream":
        async for piece in hooks.astream(ModelCall(script.target, script.message), pieces):
            script.read_piece(piece)
    else:
        await hooks.acall(Handoff(script.target), script.body)


@each_scenario()
@pytest.mark.parametrize("drive", [drive_sync, drive_async], ids=["sync", "async"])
def test_scenario(name, service, drive, transport):
    run_scenario(name, service, drive, transport, blocking=drive is drive_sync, in_framework=False)
