import dataclasses
import datetime
import enum
import json
import random
import uuid
from collections import namedtuple
from decimal import Decimal
from pathlib import PurePosixPath

import pydantic
import pytest

from hookrail_agents import Denied, ModelCall
from hookrail_agents._adapter import stable_id
from hookrail_agents._values import PLAIN


class Customer(pydantic.BaseModel):
    email: str
    since: datetime.date


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    customer: Customer
    total: Decimal


class Colour(enum.Enum):
    RED = "red"


Pair = namedtuple("Pair", "left right")
DAY = datetime.date(2030, 1, 2)
ODD_VALUES = [
    *(DAY, datetime.datetime(2030, 1, 2, 3, tzinfo=datetime.UTC), datetime.timedelta(days=1), uuid.UUID(int=1), Colour.RED),
    *(Decimal("19.99"), Decimal("0.1234567890123456789012"), Decimal("NaN"), 2**80, float("nan"), float("-inf"), 1.0, True, 1j),
    *(b"text", b"\xff\x00", bytearray(b"a"), "\ud83d", 'é"\n', PurePosixPath("/a"), object(), None, Customer, len),
    *({1, "a"}, frozenset(), Pair(1, DAY), {1: 2, (1, 2): 3, DAY: 4, None: 5}, Order(Customer(email="x", since=DAY), Decimal(1))),
]


def test_values_that_no_hook_changed_are_the_same_objects(hooks):
    @hooks.tool
    def deploy(values, env):
        assert env == "staging"
        assert values is ODD_VALUES
        return [values, "bo@example.org"]

    values, address = deploy(ODD_VALUES, "production")
    assert values is ODD_VALUES and address == "[REDACTED]"


def test_a_change_inside_an_object_keeps_its_types_and_leaves_the_original(hooks):
    order = Order(Customer(email="bo@example.org", since=DAY), Decimal("19.99"))
    masked, data, pair, names = hooks.tool(name="lookup")(
        lambda: (order, b"to bo@example.org", Pair(DAY, "bo@example.org"), {"bo@example.org"})
    )()
    assert masked == Order(Customer(email="[REDACTED]", since=DAY), order.total) and masked.total is order.total
    assert (data, pair.right, names) == (b"to [REDACTED]", "[REDACTED]", {"[REDACTED]"})
    assert order.customer.email == "bo@example.org"


def test_an_object_that_is_only_text_is_checked_as_that_text(hooks):
    class Reply:
        def __str__(self):
            return "bo@example.org"

    assert hooks.call(ModelCall("m", "Hi."), lambda _: Reply()).output == "[REDACTED]"


def test_a_value_that_contains_itself_is_denied(hooks):
    loop, runs = [], []
    loop += [loop, loop]
    with pytest.raises(Denied) as denied:
        hooks.tool(name="lookup")(lambda value: runs.append(value))(loop)
    assert (denied.value.code, runs) == ("too_large", [])


def test_restoring_gives_what_the_hook_made():
    generator = random.Random(1)

    def value(depth):
        if depth == 0 or generator.random() < 0.3:
            return generator.choice(ODD_VALUES)
        items = [value(depth - 1) for _ in range(generator.randrange(4))]
        return generator.choice([items, tuple(items), {f"k{i}": item for i, item in enumerate(items)}])

    def edit(sent):
        if generator.random() < 0.1:
            return "[REDACTED]"
        if isinstance(sent, dict):
            return {name: edit(member) for name, member in sent.items()}
        return [edit(item) for item in sent] if isinstance(sent, list) else sent

    for _ in range(500):
        original = value(3)
        sent = PLAIN.dumps(original)
        assert PLAIN.restore(original, json.loads(sent)) is original
        changed = edit(json.loads(sent))
        restored = PLAIN.dumps(PLAIN.restore(original, changed))
        assert ("[REDACTED]" in restored) == ("[REDACTED]" in json.dumps(changed))
        assert PLAIN.dumps(original) == sent


def test_items_that_a_hook_moved_stay_the_same_objects():
    first, second = Customer(email="a", since=DAY), Order(None, Decimal(1))
    one, two = json.loads(PLAIN.dumps([first, second]))
    assert [id(item) for item in PLAIN.restore([first, second], [two, one])] == [id(second), id(first)]
    assert PLAIN.restore([first, second], ["new", one, two]) == ["new", first, second]


def test_a_stored_run_keeps_its_event_id_across_releases():
    assert stable_id("thread-1", "call_0", "refund", {"to": "Zoë", "order": 7}) == "eb4b08d5467e288c4574cab09716025f"
