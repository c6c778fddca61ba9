"""The two ways to capture: one call of a model, which leaves no trace in it, and a block of code as it really runs."""

from __future__ import annotations

import contextlib
import copy
import inspect
import threading
from collections.abc import Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd
from torch.nn.utils.rnn import PackedSequence

from .. import _core
from .._errors import Error, UsageError
from .._reach import named_objects, names_in
from .examples import example_of, positional_names, shapes_by_name, signature_of
from .exported import source_of_program, source_with_open_sizes
from .fakes import posing_as_cpu, refuses_meta
from .mode import CaptureMode
from .nests import replace_tensors, walk
from .scopes import class_name, unwrapped
from .settings import fewer_collections
from .tensors import is_weightless, shape_text
from .trace import Origin, Traced
from .undo import Undo
from .unseen import note_unseen_kernels
from .weightless import LiteralKeeper, empty_beside

# Two counts of one model would each take the other's changes for its first state. And PyTorch's global flags for
# dispatch modes stay set if two threads leave their modes in the wrong order.
_ONE_AT_A_TIME = threading.RLock()
_AUTOGRAD_CALLS = frozenset(["backward", "autograd"])
_without_autograd = getattr(torch._C, "_AutoDispatchBelowADInplaceOrView", torch._C._AutoDispatchBelowAutograd)


def source_of(model: Any, args: Sequence[Any], kwargs: dict[str, Any], options: dict[str, Any]) -> _core.Source:
    """Calls a module or a function on example inputs. It takes `input` out of the options if it makes them of that."""
    if isinstance(model, torch.export.ExportedProgram):
        return source_of_program(model, "ExportedProgram", args, kwargs)
    owner = model if isinstance(model, Module) else getattr(model, "__self__", None)
    module = owner if isinstance(owner, Module) else None
    signature = signature_of(model)
    if options.get("input") is not None:
        shapes = shapes_by_name(options["input"], signature)
        made = {name: example_of(name, shapes[name], module, first=at == 0) for at, name in enumerate(shapes)}
        by_name = isinstance(options.pop("input"), Mapping)
        if made.keys() & {*positional_names(signature, len(args)), *kwargs}:
            raise UsageError("give either an example of an input or its shape in input=, not both")
        args, kwargs = (args, made | kwargs) if by_name else (list(made.values()), kwargs)
    call = _Call(model, module, signature, args, kwargs)
    source = call.source() if options.get("batch") is None else call.source_by_batch()
    if module is not None and not options.get("train") and not options.get("backward") and _acts_as_in_training(module):
        return source.with_notes(["batch norms or dropouts are counted in training mode; call eval() for inference"])
    return source


def _acts_as_in_training(module: Module) -> bool:
    return any(
        (isinstance(each, _BatchNorm) or (isinstance(each, _DropoutNd) and each.p > 0)) and each.training
        for each in module.modules()
    )


class Recording:
    """Captures all that this thread asks of PyTorch within a `with` block, and when it frees each storage."""

    def __init__(self) -> None:
        self._mode = CaptureMode(undo=None, below_autograd=False)
        self._contexts = contextlib.ExitStack()

    def __enter__(self) -> None:
        self._contexts.enter_context(self._mode.capturing())

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._contexts.close()
        self._mode.trace.close()

    def source(self) -> _core.Source:
        note_unseen_kernels(self._mode.trace, ())
        return self._mode.trace.source("PyTorch code", {})


class _Call:
    """A model with its example inputs."""

    def __init__(
        self,
        model: Any,
        module: Module | None,
        signature: inspect.Signature | None,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> None:
        self._model = unwrapped(model) if model is module else model
        self._module = module
        self._signature = signature
        self._values = [*args, *kwargs.values()]
        self._keywords = list(kwargs)
        self._names = [*positional_names(signature, len(args)), *kwargs]
        self._name = class_name(unwrapped(module)) if module is not None else _function_name(model)

    def source(self) -> _core.Source:
        with _ONE_AT_A_TIME, fewer_collections():
            try:
                return self._capture()
            except Error as first:
                module = self._module
                if module is not None and refuses_meta(first.__cause__) and any(p.is_meta for p in module.parameters()):
                    with contextlib.suppress(Error), posing_as_cpu(module, self._values) as values:
                        return self._with(values)._capture()
                raise

    def source_by_batch(self) -> _core.Source:
        """Captures anew for each batch size, with the rows of each input repeated or cut to that many."""
        batched = [(name, each) for name, each in self._tensors(self._values) if each.dim()]
        kept: list[_core.Source] = []

        def at_shapes(shapes: list[list[int]] | None) -> _core.Source:
            if shapes is None:
                return source_with_open_sizes(self._model, (), {}, None)

            def resized(each: Tensor) -> Tensor:
                return each[torch.arange(shapes[0][0], device=each.device) % len(each)] if each.dim() else each

            undo = Undo()
            undo.keep_nest(self._values)
            try:
                kept.append(self._with(replace_tensors(list(self._values), resized)).source())
            finally:
                undo.restore()
            return kept[-1]

        if not batched or len({len(each) for _, each in batched}) > 1:
            raise UsageError("batch needs example inputs that all have the same size on their first axis")
        return _core.traced_source(self._name, [(name, [-1, *each.shape[1:]]) for name, each in batched], at_shapes)

    def _with(self, values: list[Any]) -> _Call:
        other = copy.copy(self)
        other._values = values
        return other

    def _capture(self) -> _core.Source:
        # Code that names autograd may branch on it, or have effects that must not happen twice.
        code = self._model.forward if isinstance(self._model, Module) else self._model
        first = None if names_in(code) & _AUTOGRAD_CALLS else self._attempt(below_autograd=True)
        source = first or self._attempt(below_autograd=False)
        assert source is not None
        return source

    def _attempt(self, below_autograd: bool) -> _core.Source | None:
        """The source, or None if the model turns out to need autograd and was run without it."""
        undo = Undo()
        mode = CaptureMode(undo, below_autograd)
        try:
            outputs = self._run(mode, undo, below_autograd)
        except Exception as error:
            if below_autograd and (mode.wants_autograd or _asks_for_autograd(error)):
                return None
            if isinstance(error, Error):
                raise
            raise self._explained(error, mode) from error
        finally:
            mode.trace.close()
            undo.restore()
        if mode.wants_autograd:
            return None
        if not mode.trace.calls and not outputs:
            raise UsageError(f"{self._name} ran no op of PyTorch and returned none of its tensors, so it is no model")
        note_unseen_kernels(mode.trace, outputs.values())
        return mode.trace.source(self._name, outputs)

    def _run(self, mode: CaptureMode, undo: Undo, below_autograd: bool) -> dict[str, Traced]:
        if self._module is not None:
            mode.scopes.enter_tree(self._module, "")
        else:
            for each in named_objects(self._model):
                undo.keep_ahead(each)
        values = self._values
        undo.keep_nest(values)
        like = mode.scopes.weightless_weight
        if like is None:
            like = next((each for _, each in self._tensors(values) if is_weightless(each)), None)
        examples: dict[int, Tensor] = {}
        if like is not None:
            values = _without_values(values, like, examples)
        for name, tensor in self._tensors(values):
            traced = mode.trace.adopt(tensor, Origin.INPUT, name)
            undo.keep_layout(tensor)
            if id(tensor) in examples:
                mode.weightless.replay.examples[traced] = examples[id(tensor)]
        count = len(values) - len(self._keywords)
        with _surroundings(mode, like, below_autograd), mode.capturing():
            result = self._model(*values[:count], **dict(zip(self._keywords, values[count:], strict=True)))
        outputs: dict[str, Traced] = {}
        for name, item in walk(result, "" if isinstance(result, dict) else "output"):
            if isinstance(item, Tensor) and not mode.trace.is_new(item):
                outputs[name] = mode.trace.read(item)
        return outputs

    def _tensors(self, values: Sequence[Any]) -> Iterator[tuple[str, Tensor]]:
        found = walk(dict(zip(self._names, values, strict=True)), "")
        return ((name, item) for name, item in found if isinstance(item, Tensor))

    def _explained(self, error: Exception, mode: CaptureMode) -> Error:
        cause = f"{type(error).__name__}: {error}"
        if not self._values and self._signature and self._signature.parameters:
            return UsageError(
                f"{self._name} needs example inputs, as in count(model, torch.randn(1, 3, 224, 224)), or their shapes, "
                f"as in input=(1, 3, 224, 224); without any it raised {cause}"
            )
        values = self._values
        inputs = [f"{name}: {shape_text(each)}" for name, each in self._tensors(values)]
        if not inputs and (advice := _advice_on(values[0] if values else None)):
            return UsageError(f"{self._name} needs a tensor, but was given a {type(values[0]).__name__}; {advice}")
        inputs = inputs or [f"{name}: {type(each).__name__}" for name, each in zip(self._names, values, strict=True)]
        given = f" (given {', '.join(inputs[:6])}{', ...' if len(inputs) > 6 else ''})" if inputs else ""
        scope = mode.scopes.scope_of_failure(error)
        guess = (
            "; before that, values that its meta or fake tensors lack were guessed" * mode.weightless.replay.has_guessed
        )
        return Error(f"{self._name} failed{f' in {scope}' if scope else ''} with {cause}{given}{guess}")


def _advice_on(example: Any) -> str | None:
    """What to write instead of a shape or a NumPy array that was given as an example input."""
    if isinstance(example, (tuple, list)) and example and all(isinstance(size, int) for size in example):
        return f"for a shape, write input={tuple(example)!r:.80}"
    return "give torch.from_numpy(x)" if type(example).__module__ == "numpy" else None


def _function_name(function: Any) -> str:
    name = str(getattr(function, "__name__", type(function).__name__))
    return "function" if name in ("<lambda>", "partial") else name


def _asks_for_autograd(error: Exception) -> bool:
    return isinstance(error, RuntimeError) and any(words in str(error) for words in ("require grad", "requires_grad"))


def _without_values(values: list[Any], like: Tensor, examples: dict[int, Tensor]) -> list[Any]:
    """Moves real inputs to where the model is, and enters their values in `examples`, by the `id` of each new one."""
    moved: dict[int, Tensor] = {}

    def move(tensor: Tensor) -> Tensor:
        if is_weightless(tensor) or tensor.layout is not torch.strided or tensor.is_nested:
            return tensor
        if id(tensor) not in moved:
            moved[id(tensor)] = empty_beside(like, tensor).requires_grad_(tensor.requires_grad)
            examples[id(moved[id(tensor)])] = tensor
        return moved[id(tensor)]

    # A packed sequence keeps its batch sizes on the CPU.
    return [value if isinstance(value, PackedSequence) else replace_tensors(value, move) for value in values]


@contextlib.contextmanager
def _surroundings(mode: CaptureMode, like: Tensor | None, below_autograd: bool) -> Iterator[None]:
    with contextlib.ExitStack() as contexts:
        contexts.enter_context(torch.set_grad_enabled(not below_autograd))
        if below_autograd:
            # Composite ops then arrive whole, as in inference mode, but the tensors that are made are ordinary ones.
            contexts.enter_context(_without_autograd())
        # Autocast remembers its casts of weights. Old ones would hide casts, and ours would cut a later graph.
        torch.clear_autocast_cache()
        contexts.callback(torch.clear_autocast_cache)
        if fake_mode := getattr(like, "fake_mode", None):
            # A constant that TorchScript or a closure brings in is real.
            contexts.callback(setattr, fake_mode, "allow_non_fake_inputs", fake_mode.allow_non_fake_inputs)
            fake_mode.allow_non_fake_inputs = True
            contexts.enter_context(fake_mode)
        elif like is not None:
            contexts.enter_context(LiteralKeeper(mode.trace, mode.weightless.replay))
        yield
