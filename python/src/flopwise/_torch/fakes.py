"""Lets a model on the meta device pass for one on the CPU, for code that refuses that device, as autocast does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn import Module, Parameter

from .nests import replace_tensors
from .undo import Undo


def refuses_meta(error: BaseException | None) -> bool:
    return error is not None and any(words in str(error).lower() for words in ("meta", "unsupported scalartype"))


@contextlib.contextmanager
def posing_as_cpu(module: Module, inputs: list[Any]) -> Iterator[list[Any]]:
    """Puts a fake CPU tensor in the place of each meta one, in the module and in the inputs, which it gives."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    fakes: dict[int, tuple[Tensor, Tensor]] = {}

    def fake(tensor: Tensor) -> Tensor:
        if not tensor.is_meta:
            return tensor
        if id(tensor) not in fakes:
            made: Tensor = FakeTensor(mode, tensor.detach(), torch.device("cpu"))
            fakes[id(tensor)] = tensor, Parameter(made, tensor.requires_grad) if isinstance(tensor, Parameter) else made
        return fakes[id(tensor)][1]

    undo = Undo()
    undo.keep_nest(inputs)
    try:
        for each in module.modules():
            undo.keep_attributes(each)
            for table in (vars(each), each._parameters, each._buffers):
                table.update({name: fake(value) for name, value in table.items() if isinstance(value, Tensor)})
        yield [replace_tensors(value, fake) for value in inputs]
    finally:
        undo.restore()
