"""Puts back whatever a run changes in a model, in its inputs and in PyTorch's random generators."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import UninitializedTensorMixin

from .nests import walk
from .tensors import is_weightless, is_wrapper, unobserved

_HOOKS = frozenset(["_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"])
_LEFT_ALONE = frozenset(vars(Module())) - {"_parameters", "_buffers", "_modules"} - _HOOKS
_CONTAINERS = (dict, list)


class Undo:
    def __init__(self) -> None:
        self._dicts: list[tuple[dict[Any, Any], dict[Any, Any]]] = []
        self._lists: list[tuple[list[Any], list[Any]]] = []
        self._gradients: list[tuple[Tensor, Tensor | None]] = []
        self._aliases: list[tuple[Tensor, Tensor, bool]] = []
        self._contents: dict[int, tuple[object, Tensor, Tensor]] = {}
        self._generators = {torch.default_generator: torch.default_generator.get_state()}
        if torch.cuda.is_initialized():
            for generator in torch.cuda.default_generators:
                self.keep_generator(generator)

    def keep_generator(self, generator: torch.Generator) -> None:
        if generator not in self._generators:
            self._generators[generator] = generator.get_state()

    def keep_attributes(self, module: Module) -> None:
        """Of this module alone. A flag that says "my weights are rescaled" must go back along with the weights."""
        attributes = vars(module)
        self._dicts.append((attributes, attributes.copy()))
        for name in attributes.keys() - _LEFT_ALONE:
            if isinstance(attributes[name], _CONTAINERS):
                self._keep(attributes[name])

    def keep_ahead(self, value: Any) -> None:
        """A module or an optimizer that a function may change before any hook sees it, as `zero_grad` does."""
        tensors: list[Tensor] = []
        if isinstance(value, Module):
            for module in value.modules():
                self.keep_attributes(module)
            tensors = [*value.parameters(), *value.buffers()]
        elif isinstance(value, torch.optim.Optimizer):
            tensors = [tensor for group in value.param_groups for tensor in group["params"]]
        for tensor in tensors:
            if not isinstance(tensor, UninitializedTensorMixin):
                self.keep_gradient(tensor)
                self.keep_layout(tensor)

    def keep_nest(self, value: Any) -> None:
        """Of all the containers inside a value, such as the layers of a cache."""
        for _, item in walk(value, ""):
            if isinstance(item, _CONTAINERS):
                self._keep(item)
            if isinstance(getattr(item, "__dict__", None), dict) and not isinstance(item, Tensor):
                self._keep(vars(item))

    def keep_gradient(self, tensor: Tensor) -> None:
        if tensor.requires_grad and tensor.is_leaf:
            self._gradients.append((tensor, tensor.grad))

    def keep_layout(self, tensor: Tensor) -> None:
        """Its shape and its storage, which `resize_` or an assignment to `data` replaces."""
        if type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout is torch.strided and not tensor.is_nested:
            self._aliases.append((tensor, tensor.data, tensor.requires_grad))

    def keep_values(self, tensor: Tensor) -> None:
        """Copies a storage before the first write to it."""
        if is_weightless(tensor):
            return
        whole = tensor.layout is not torch.strided or is_wrapper(tensor)
        storage: Any = tensor if whole else tensor.untyped_storage()
        if id(storage) not in self._contents:
            with unobserved():
                # As bytes, so that neither autograd nor the tensor's version learns of the copy back.
                target = (
                    tensor.detach() if whole else torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
                )
                self._contents[id(storage)] = storage, target, target.clone()

    def restore(self) -> None:
        with unobserved(), torch.no_grad():
            for _, target, saved in reversed(self._contents.values()):
                with torch.inference_mode(target.is_inference()):
                    target.copy_(saved)
            for tensor, alias, requires_grad in reversed(self._aliases):
                if not _same_place(tensor, alias):
                    tensor.data = alias
                if tensor.requires_grad != requires_grad and tensor.is_leaf:
                    tensor.requires_grad = requires_grad
            for tensor, gradient in reversed(self._gradients):
                if tensor.grad is not gradient:
                    tensor.grad = gradient
            for generator, state in self._generators.items():
                generator.set_state(state)
        for items, old_items in reversed(self._lists):
            if len(items) != len(old_items) or any(map(operator.is_not, items, old_items)):
                items[:] = old_items
        for table, old in reversed(self._dicts):
            if len(table) != len(old) or (old and any(map(operator.is_not, map(table.get, old), old.values()))):
                _refill(table, old)
        # Whatever still refers to this must not keep the model's memory, or the copies.
        for saved_parts in (self._dicts, self._lists, self._gradients, self._aliases, self._contents):
            saved_parts.clear()

    def _keep(self, container: dict[Any, Any] | list[Any]) -> None:
        if isinstance(container, dict):
            self._dicts.append((container, dict(container)))
        else:
            self._lists.append((container, list(container)))


def _same_place(tensor: Tensor, alias: Tensor) -> bool:
    same_layout = tensor.shape == alias.shape and tensor.stride() == alias.stride() and tensor.dtype is alias.dtype
    return same_layout and tensor.data_ptr() == alias.data_ptr()


def _refill(container: dict[Any, Any], saved: dict[Any, Any]) -> None:
    """Touches only what has changed, since another thread may be reading the container."""
    for key, value in saved.items():
        if container.get(key, saved) is not value:
            container[key] = value
    for key in container.keys() - saved.keys():
        del container[key]
