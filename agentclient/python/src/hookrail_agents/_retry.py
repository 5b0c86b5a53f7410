"""Sends an event again until it has a decision. docs/go-client.md has the table of waits."""

import random
import time
from collections.abc import Awaitable, Callable

from ._blocking import sleep
from ._types import Decision

# A worker that was killed says nothing, so silence is all that calls for a retry.
MAX_SILENCE = 2.0
# Long enough for a lone worker to restart, short enough not to feel like a hang.
_NO_WORKER_TIMEOUT = 2.0
_MAX_SHED_ATTEMPTS = 3


class Failure(Exception):
    """The event got no decision, and sending it again would not help."""


class Outage(Failure):
    """Nobody was there to answer. Only this may fail open."""


class NoAnswer(Outage):
    def __init__(self) -> None:
        super().__init__("no worker answered in time")


class NoWorker(Outage):
    def __init__(self) -> None:
        super().__init__("no worker is running")


async def with_retries(attempt: Callable[[float], Awaitable[Decision]], size: int, deadline: float, blocking: bool) -> Decision:
    """Calls `attempt` with how long it may wait in silence."""
    left = deadline - time.monotonic()
    # A large event takes a worker longer: allow it 100 ms for each MiB.
    silence = min(left / 4, MAX_SILENCE) + (size >> 20) / 10
    shed: list[Decision] = []
    failure: Outage | None = None
    unanswered, quick_failures, no_worker_since = False, 0, None
    while left > 0:
        try:
            decision = await attempt(min(silence, left))
            if decision.get("code") != "overloaded":
                return decision
            shed.append(decision)
            gives_up = len(shed) >= _MAX_SHED_ATTEMPTS
        except NoAnswer as error:
            failure, unanswered, silence, left = error, True, 2 * silence, deadline - time.monotonic()
            continue
        except NoWorker as error:
            failure, no_worker_since = error, no_worker_since or time.monotonic()
            gives_up = time.monotonic() - no_worker_since >= _NO_WORKER_TIMEOUT
        except Outage as error:
            failure, gives_up = error, False
        # An attempt that is still out may yet be answered.
        if gives_up and not unanswered:
            break
        backoff = random.uniform(0.01, 0.02) * 2 ** min(quick_failures, 4)
        quick_failures += 1
        await sleep(max(0, min(backoff, deadline - time.monotonic())), blocking)
        left = deadline - time.monotonic()
    if shed:
        return shed[0]
    raise failure or Failure("the timeout passed before the event could be sent")
