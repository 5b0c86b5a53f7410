"""Times a wrapped tool call against two bare requests on the same transport, as the call sends two events.

hookrail serve &
.venv/bin/python benchmark.py [NATS_URL HTTP_URL]
"""

import asyncio
import json
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Awaitable, Callable

import httpx
import nats
from nats.aio.client import Client

from hookrail_agents import Hookrail

ROUNDS, CALLS = 15, 100
POINTS = ("before_tool", "after_tool")
HEADERS = {"Content-Type": "application/cloudevents+json"}
RUN = {"id": "r-1", "user": "u-4"}
ARGS = {"customer": "Bo", "question": "Where is order 118? It was due on Monday."}
OUTPUT = "Order 118 left the warehouse on Tuesday."

Step = Callable[[], Awaitable[object]]


def event(point: str) -> bytes:
    data = {"call_id": "call-1", "run": RUN, "tool": {"name": "lookup", "args": ARGS}}
    if point == "after_tool":
        data["result"] = {"output": OUTPUT}
    attributes = {"specversion": "1.0", "type": f"io.hookrail.{point}.v1", "source": "/bench", "id": uuid.uuid4().hex}
    return json.dumps({**attributes, "data": data}).encode()


def check(answer: bytes) -> None:
    assert json.loads(answer)["data"]["verdict"] == "continue"


def lookup(customer: str, question: str) -> str:
    return OUTPUT


async def alookup(customer: str, question: str) -> str:
    return OUTPUT


async def compare(name: str, bare: Step, wrapped: Step) -> None:
    """The two take turns, so that both meet the same load. Each figure is the median of the rounds' means."""
    rounds: dict[Step, list[tuple[float, float]]] = {bare: [], wrapped: []}
    for _ in range(ROUNDS):
        for step, results in rounds.items():
            await step()
            start, processor_start = time.perf_counter(), time.process_time()
            for _ in range(CALLS):
                await step()
            results.append((time.perf_counter() - start, time.process_time() - processor_start))
    columns = []
    for clock in (0, 1):
        theirs, ours = (statistics.median(times[clock] for times in rounds[step]) / CALLS * 1e6 for step in (bare, wrapped))
        columns.append(f"{theirs:7.0f} {ours:7.0f} {ours / theirs:6.2f}")
    print(f"{name:<11}", *columns, sep="   ")


async def compare_transport(
    name: str, url: str, request: Callable[[str], bytes], arequest: Callable[[str], Awaitable[bytes]]
) -> None:
    async def bare() -> None:
        for point in POINTS:
            check(request(point))

    async def abare() -> None:
        for point in POINTS:
            check(await arequest(point))

    async with Hookrail(url, tenant="bench", agent="bench") as hooks:
        tool, atool = hooks.tool(lookup), hooks.tool(name="lookup")(alookup)

        async def wrapped() -> None:
            tool(**ARGS)

        with hooks.run(id=RUN["id"], user=RUN["user"]):
            # In a thread, so that this loop goes on answering the server's pings.
            await asyncio.to_thread(asyncio.run, compare(f"{name} sync", bare, wrapped))
            await compare(f"{name} async", abare, lambda: atool(**ARGS))


async def main(nats_url: str = "nats://127.0.0.1:4222", http_url: str = "http://127.0.0.1:8080") -> None:
    print("µs a call      wall time: bare, client, ratio; this process's processor time: the same")
    # The NATS client is asynchronous, so a bare synchronous request needs a loop in another thread too.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    here, there = await nats.connect(nats_url), asyncio.run_coroutine_threadsafe(nats.connect(nats_url), loop).result()

    async def request(connection: Client, point: str) -> bytes:
        return (await connection.request(f"hookrail.call.bench.bench.{point}", event(point), timeout=10)).data

    await compare_transport(
        "NATS", nats_url, lambda p: asyncio.run_coroutine_threadsafe(request(there, p), loop).result(), lambda p: request(here, p)
    )
    await here.close()

    url = httpx.URL(f"{http_url}/v1/events?tenant=bench&agent=bench")
    client, aclient = httpx.Client(headers=HEADERS), httpx.AsyncClient(headers=HEADERS)

    async def post(point: str) -> bytes:
        return (await aclient.post(url, content=event(point))).content

    await compare_transport("HTTP", http_url, lambda point: client.post(url, content=event(point)).content, post)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
