"""A Python function as a tool: its arguments by name, and back."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter

from ._errors import Denied
from ._types import ToolCall, Value


class ToolFunction:
    def __init__(self, function: Callable[..., Value], template: ToolCall, path_arguments: Sequence[str]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a tool cannot be a generator, as its items would skip the after hooks")
        self.function, self.template, self._path_arguments = function, template, path_arguments
        self._signature = inspect.signature(function)
        parameters = list(self._signature.parameters.values())
        owner = getattr(function, "__qualname__", "").rpartition(".")[0]
        is_in_class = inspect.isfunction(function) and owner != "" and not owner.endswith("<locals>")
        self._is_method = is_in_class and bool(parameters) and parameters[0].name in ("self", "cls")
        self._parameters = parameters[self._is_method :]
        self._names = tuple(parameter.name for parameter in self._parameters)
        self._takes_names = all(p.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY) for p in self._parameters)
        if unknown := set(path_arguments) - set(self._names):
            raise TypeError(f"`paths` names no parameter of the tool: {', '.join(sorted(unknown))}")

    def describe(self, args: tuple[Value, ...], kwargs: dict[str, Value]) -> tuple[tuple[Value, ...], ToolCall]:
        """Returns a method's receiver, which is not sent, and the call. Defaults are filled in, so that rules see them."""
        if not args and self._takes_names and tuple(kwargs) == self._names and not self._is_method:
            receiver, named = (), kwargs
        else:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            receiver, named = bound.args[: self._is_method], {}
            for parameter in self._parameters:
                value = bound.arguments[parameter.name]
                members = value if parameter.kind is Parameter.VAR_KEYWORD else {parameter.name: value}
                if members.keys() & named.keys():
                    raise TypeError("a keyword argument has the name of another parameter")
                named.update(members)
        call = ToolCall(self.template.name, named, kind=self.template.kind)
        call.destructive, call.read_only = self.template.destructive, self.template.read_only
        if self._path_arguments:
            values = [named[name] for name in self._path_arguments if named[name] is not None]
            call.paths = [str(path) for value in values for path in (value if isinstance(value, list | tuple | set) else [value])]
        return receiver, call

    def invoke(self, receiver: tuple[Value, ...], call: ToolCall) -> Value:
        if not isinstance(call.args, Mapping):
            raise Denied("hook_error", "", "A hook replaced the tool's arguments with something other than an object.")
        if self._takes_names:
            return self.function(*receiver, **call.args)
        named, positional = dict(call.args), list(receiver)
        for parameter in self._parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                positional.extend(named.pop(parameter.name, ()))
            elif parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
                if parameter.name not in named and parameter.default is Parameter.empty:
                    raise TypeError(f"a hook removed the argument {parameter.name}")
                positional.append(named.pop(parameter.name, parameter.default))
        return self.function(*positional, **named)
