"""Finds what a function will probably work on before it runs: the models and optimizers that its code names."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any


def names_in(function: Any) -> set[str]:
    """The globals and attributes that a function's own code names, that of inner functions included."""
    function = getattr(function, "func", function) if isinstance(function, functools.partial) else function
    code = getattr(function, "__code__", None)
    return _names_in_code(code) if isinstance(code, types.CodeType) else set()


def named_objects(function: Any) -> Iterator[Any]:
    """The objects in a function's closure, globals, defaults and `self`, and those that they hold directly."""
    for value in _bound_values(function):
        yield value
        if isinstance(value, (list, tuple)):
            yield from value
        elif isinstance(value, dict):
            yield from list(value.values())
        elif not isinstance(value, (type, types.ModuleType)):
            yield from list(getattr(value, "__dict__", {}).values())


def _names_in_code(code: types.CodeType) -> set[str]:
    inner = (_names_in_code(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _bound_values(function: Any) -> Iterator[Any]:
    if isinstance(function, functools.partial):
        yield from (*function.args, *function.keywords.values(), *_bound_values(function.func))
    elif isinstance(function, types.MethodType):
        yield function.__self__
    elif isinstance(function, types.FunctionType):
        yield from function.__defaults__ or ()
        yield from (function.__globals__[name] for name in sorted(names_in(function) & function.__globals__.keys()))
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                yield cell.cell_contents
    else:
        yield function
