"""Follows which module is running, and enters the weights of each module that the run meets."""

from __future__ import annotations

import bisect
import contextlib
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.nn.parameter import UninitializedTensorMixin
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .._errors import UsageError
from .nests import walk
from .ops import identity
from .tensors import unobserved
from .trace import Origin, Trace
from .undo import Undo


def unwrapped(module: Module) -> Module:
    """The module that `torch.compile` was given."""
    while type(module).__name__ == "OptimizedModule":
        module = module._modules["_orig_mod"] or module
    return module


def class_name(module: Module) -> str:
    return module.original_name if isinstance(module, torch.jit.RecursiveScriptModule) else type(module).__name__


class Scopes:
    """Keeps `trace.scope` up to date. Its hooks are global ones: a module's own would turn off PyTorch's fast paths."""

    def __init__(self, trace: Trace, undo: Undo | None, is_observed: Callable[[], bool]) -> None:
        self._trace = trace
        self._undo = undo
        self._is_observed = is_observed
        self._thread = threading.get_ident()
        self._paths: dict[int, tuple[weakref.ref[Module], str]] = {}
        self._roots: dict[str, weakref.ref[Module]] = {}
        self._open: list[tuple[object, str]] = []
        self._failure: tuple[int, str] = (0, "")
        # Autograd numbers its nodes as it makes them, so a node's number tells which module it came from.
        self._first_nodes: list[int] = []
        self._node_scopes: list[str] = []
        self.weightless_weight: Tensor | None = None

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        with (
            register_module_forward_pre_hook(self._before_module),
            register_module_forward_hook(self._after_module, always_call=True),
            register_optimizer_step_pre_hook(self._before_step),
            register_optimizer_step_post_hook(self._after_step),
        ):
            yield

    def enter_tree(self, module: Module, path: str) -> None:
        """Names a module and all inside it, and enters their weights, whether they will be read or not."""
        if self._path_of(module) is not None:
            return
        self._paths[identity(module)] = weakref.ref(module), path
        if self._undo:
            self._undo.keep_attributes(module)
        if (inner := unwrapped(module)) is not module:
            self.enter_tree(inner, path)
            return
        if isinstance(module, torch.jit.RecursiveScriptModule) and not module._c.hasattr("training"):
            self._trace.note("a frozen TorchScript module holds its weights as constants, which count as no parameters")
        prefix = path + "/" if path else ""
        for name, parameter in module._parameters.items():
            # Keras keeps the state of a layer's random numbers as a parameter, but does not call it a weight.
            if parameter is not None and not name.endswith("/seed_generator_state"):
                self._enter_weight(
                    parameter, Origin.PARAMETER if parameter.requires_grad else Origin.FROZEN, prefix + name
                )
        for name, buffer in module._buffers.items():
            if buffer is not None:
                self._enter_weight(buffer, Origin.BUFFER, prefix + name)
        for name, child in module._modules.items():
            if child is not None:
                self.enter_tree(child, path if name == "_torch_params" else prefix + name)

    def backward_scope(self, node: Any) -> str:
        """The scope of a call that autograd makes for one of its nodes."""
        if self._open:
            return f"backward/{self._trace.scope}".rstrip("/")
        at = bisect.bisect_right(self._first_nodes, node._sequence_nr())
        return f"backward/{self._node_scopes[at - 1] if at else ''}".rstrip("/")

    def scope_of_failure(self, error: BaseException) -> str:
        return self._failure[1] if self._failure[0] == id(error) else ""

    def _enter_weight(self, tensor: Tensor, origin: Origin, name: str) -> None:
        if isinstance(tensor, UninitializedTensorMixin):
            if self._undo:
                raise UsageError(f"{name} is lazy and has no shape yet; call the model once before counting it")
            return
        if self._trace.adopt(tensor, origin, name).weightless and self.weightless_weight is None:
            self.weightless_weight = tensor
        if self._undo:
            self._undo.keep_layout(tensor)
        elif tensor.is_leaf and tensor.grad is not None:
            self._enter_state(tensor.grad, f"{name}.grad")

    def _enter_state(self, tensor: Tensor, name: str) -> None:
        if self._trace.find(tensor):
            return
        if type(tensor) is Tensor and tensor.layout is torch.strided and self._trace.is_new(tensor):
            # A gradient may be a slice of a larger one, all of which it keeps alive.
            elements = tensor.untyped_storage().nbytes() // tensor.element_size()
            if elements > tensor.numel():
                with unobserved():
                    self._trace.adopt(tensor.detach().as_strided((elements,), (1,), 0), Origin.INPUT, name)
        self._trace.adopt(tensor, Origin.INPUT, name)

    def _path_of(self, module: Module) -> str | None:
        entry = self._paths.get(identity(module))
        return entry[1] if entry and entry[0]() is module else None

    def _is_ours(self) -> bool:
        # Autograd runs a GPU's backward pass on a thread of its own, to which it hands the dispatch mode.
        return threading.get_ident() == self._thread or self._is_observed()

    def _before_module(self, module: Module, _args: Any) -> None:
        path = self._path_of(module)
        if not self._is_ours():
            if path is not None:
                self._trace.note("modules of the model also ran on another thread, whose work is not counted")
            return
        if path is None:
            path = self._new_root(module)
            with unobserved():
                self.enter_tree(module, path)
        self._push(module, path)

    def _after_module(self, module: Module, _args: Any, _result: Any) -> None:
        if self._open and self._open[-1][0] is module and self._is_ours():
            error = sys.exc_info()[1]
            if error is not None and self._failure[0] != id(error):
                self._failure = id(error), self._trace.scope
            self._move_to(self._open.pop()[1])

    def _before_step(self, optimizer: torch.optim.Optimizer, _args: Any, _kwargs: Any) -> None:
        if not self._is_ours():
            return
        if self._undo:
            self._undo.keep_nest([optimizer.state, optimizer.param_groups])
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                name = self._trace.read(parameter).name or "parameter"
                for key, item in walk(optimizer.state.get(parameter), name):
                    if isinstance(item, Tensor):
                        self._enter_state(item, key)
        self._push(optimizer, "optimizer")

    def _after_step(self, optimizer: torch.optim.Optimizer, _args: Any, _kwargs: Any) -> None:
        if self._open and self._open[-1][0] is optimizer and self._is_ours():
            self._move_to(self._open.pop()[1])

    def _new_root(self, module: Module) -> str:
        """A module that is no part of a known one goes by its class, with a number if a live one has that name."""
        stem = path = f"{self._trace.scope}/{class_name(unwrapped(module))}".lstrip("/")
        number = 0
        while path in self._roots and self._roots[path]() is not None:
            number += 1
            path = f"{stem}_{number}"
        self._roots[path] = weakref.ref(module)
        return path

    def _push(self, owner: object, path: str) -> None:
        self._open.append((owner, self._trace.scope))
        self._move_to(path)

    def _move_to(self, path: str) -> None:
        self._trace.scope = path
        if torch.is_grad_enabled() and threading.get_ident() == self._thread:
            self._first_nodes.append(torch.autograd._get_sequence_nr())
            self._node_scopes.append(path)
