"""Python objects as JSON for the hooks, and the hooks' changes put back onto those objects."""

import base64
import copy
import dataclasses
import datetime
import enum
import json
import math
import pathlib
import uuid
from collections import deque
from collections.abc import Callable, Collection, Mapping, Set, ValuesView
from decimal import Decimal

from ._types import Value

_SCALARS = (str, int, float, type(None))
_NATIVE = (*_SCALARS, dict, list, tuple)
_BINARY = "data:application/octet-stream;base64,"


class Codec:
    """Encodes any value. Of the classes in `packages`, the fields in `hidden` are not sent, and so never change."""

    def __init__(self, packages: tuple[str, ...] = (), hidden: Collection[str] = ()) -> None:
        self._packages, self._hidden = packages, frozenset(hidden)
        self._encode = json.JSONEncoder(
            ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"), default=self._plain
        ).encode

    def dumps(self, value: Value) -> str:
        """Raises RecursionError for a value that contains itself."""
        try:
            return self._encode(value)
        except (TypeError, ValueError):
            # NaN, or a key that JSON does not have.
            return self._encode(self._normalized(value))

    def restore(self, original: Value, changed: Value) -> Value:
        """Returns the JSON `changed` in the types of `original`, keeping each object that is unchanged. Writes to neither."""
        plain = self._plain(original)
        if isinstance(plain, dict) and isinstance(changed, dict):
            keys = {self._key(key): key for key in plain}
            members = {
                keys.get(name, name): self.restore(plain[keys[name]], value) if name in keys else value
                for name, value in changed.items()
            }
            if members.keys() == plain.keys() and all(members[key] is value for key, value in plain.items()):
                return original
            return _with_members(original, plain, members)
        if isinstance(plain, list | tuple) and isinstance(changed, list):
            if len(plain) != len(changed):
                return _with_items(original, self._find_moved(plain, changed))
            items = [self.restore(was, now) for was, now in zip(plain, changed, strict=True)]
            if all(was is now for was, now in zip(plain, items, strict=True)):
                return original
            return _with_items(original, self._find_moved(plain, changed, items))
        if _finite(plain) == changed and isinstance(plain, bool) == isinstance(changed, bool):
            return original
        return _with_scalar(original, changed)

    def _find_moved(self, originals: Collection[Value], changed: list[Value], by_position: list[Value] | None = None) -> Value:
        """An item that a hook only moved is still the same object."""
        items = list(by_position or changed)
        if all(type(item) in _NATIVE for item in originals) and by_position:
            return items
        known = {json.dumps(json.loads(self.dumps(item)), sort_keys=True): item for item in originals}
        in_place = {id(item) for item in originals}
        for i, item in enumerate(changed):
            if id(items[i]) not in in_place:
                items[i] = known.get(json.dumps(item, sort_keys=True), items[i])
        return items

    def _normalized(self, value: Value) -> Value:
        plain = self._plain(value)
        if isinstance(plain, dict):
            members = {self._key(key): self._normalized(member) for key, member in plain.items()}
            if len(members) < len(plain):
                raise ValueError("two keys of one object are the same as text")
            return members
        if isinstance(plain, list | tuple):
            return [self._normalized(item) for item in plain]
        return _finite(plain)

    def _key(self, key: Value) -> str:
        plain = self._plain(key)
        return plain if isinstance(plain, str) else self.dumps(plain)

    def _plain(self, value: Value) -> Value:
        """Takes one level of a value to a type that JSON has."""
        if isinstance(value, _NATIVE):
            return value
        if (fields := _fields(value)) is not None:
            if type(value).__module__.startswith(self._packages):
                return {name: field for name, field in fields.items() if name not in self._hidden and field is not None}
            return fields
        match value:
            case enum.Enum():
                return self._plain(value.value)
            case Mapping():
                return dict(value)
            case Set():
                # A resumed call must send the same content, and a set's order differs between processes.
                return sorted(value, key=self.dumps)
            case deque() | ValuesView():
                return list(value)
        return _scalar(value)


def _fields(value: Value) -> dict[str, Value] | None:
    if isinstance(value, type):
        return None
    if hasattr(type(value), "__pydantic_fields_set__"):
        return {**{name: vars(value).get(name) for name in type(value).model_fields}, **(value.model_extra or {})}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def _scalar(value: Value) -> Value:
    match value:
        case bytes() | bytearray() | memoryview():
            try:
                return bytes(value).decode()
            except UnicodeDecodeError:
                return _BINARY + base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Decimal() if value.is_finite() and Decimal(repr(float(value))) == value:
            # A number, so that a rule can compare it.
            return float(value)
        case Decimal() if value.is_finite() and value == value.to_integral_value() and value.adjusted() < 100:
            return int(value)
    text = str(value)
    # An address would differ when the call is resumed.
    return f"<{type(value).__qualname__}>" if text == object.__repr__(value) else text


def _finite(plain: Value) -> Value:
    return json.dumps(plain) if isinstance(plain, float) and not math.isfinite(plain) else plain


def _with_members(original: Value, plain: dict[Value, Value], members: dict[Value, Value]) -> Value:
    fields = _fields(original)
    if fields is None or not members.keys() <= fields.keys():
        return members
    # A field that a hook removed must not keep its value.
    updates = {name: members.get(name) for name in plain.keys() | members.keys() if members.get(name) is not fields[name]}
    if hasattr(original, "model_copy"):
        return original.model_copy(update=updates)
    updated = copy.copy(original)
    for name, value in updates.items():
        object.__setattr__(updated, name, value)
    return updated


def _with_items(original: Value, items: list[Value]) -> Value:
    if isinstance(original, tuple) and hasattr(original, "_make") and len(items) == len(original):
        return original._make(items)
    for kind in (tuple, set, frozenset, deque):
        if isinstance(original, kind):
            return kind(items)
    return items


def _with_scalar(original: Value, changed: Value) -> Value:
    """Gives `changed` the type of `original` if that can hold it. A masked date cannot stay a date."""
    parse: Callable[[Value], Value]
    match original:
        case bytes() | bytearray() | memoryview() if isinstance(changed, str):
            return base64.b64decode(changed.removeprefix(_BINARY)) if changed.startswith(_BINARY) else changed.encode()
        case Decimal():
            parse = lambda number: Decimal(str(number))  # noqa: E731
        case datetime.date() | datetime.time():
            parse = type(original).fromisoformat
        case enum.Enum() | pathlib.PurePath() | uuid.UUID():
            parse = type(original)
        case _:
            return changed
    try:
        return parse(changed)
    except (ValueError, TypeError, AttributeError, ArithmeticError):
        return changed


PLAIN = Codec()
