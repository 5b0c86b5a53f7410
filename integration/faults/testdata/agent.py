"""Makes the calls that the fault test asks for, through the Python client. Any error but a denial ends it."""

import asyncio
import json
import sys

from hookrail_agents import Denied, Hookrail, ModelCall


async def stream(hooks, request):
    async def model(_):
        for piece in request["pieces"]:
            yield piece
            await asyncio.sleep(0.01)

    got = {"pieces": []}
    try:
        async for piece in hooks.astream(ModelCall("m", "Who?", id=request["call_id"]), model):
            got["pieces"].append(piece)
    except Denied as denied:
        got["code"] = denied.code
    return got


async def answer(hooks, request):
    if event := request.get("event"):
        point = event["type"].split(".")[2]
        result = {"decision": await hooks.adecide(point, event["data"], event_id=event["id"])}
    else:
        result = {"streamed": await stream(hooks, request)}
    print(json.dumps({"number": request["number"], **result}), flush=True)


async def main():
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async with Hookrail() as hooks, asyncio.TaskGroup() as calls:
        print("ready", flush=True)
        async for line in lines:
            calls.create_task(answer(hooks, json.loads(line)))


asyncio.run(main())
