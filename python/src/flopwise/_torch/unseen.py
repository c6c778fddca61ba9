"""Finds the signs of kernels that bypass the dispatcher, as Triton's and those of plain C++ extensions do."""

from __future__ import annotations

from collections.abc import Iterable

from .ops import shape_only_argument
from .trace import Memory, Trace, Traced, entries_in

_ALLOCATIONS = frozenset(f"aten.{name}" for name in ("empty", "empty_like", "empty_strided", "new_empty"))


def note_unseen_kernels(trace: Trace, outputs: Iterable[Traced]) -> None:
    """Such a kernel is handed an empty tensor, which is then read or returned though no op has written to it."""
    blank: dict[Memory, str] = {}

    def note_if_blank(traced: Traced) -> None:
        if traced.memory in blank:
            scope = blank.pop(traced.memory)
            places[scope] = None

    places: dict[str, None] = {}
    for op, scope, args, kwargs, results, _ in trace.calls:
        if op.name in _ALLOCATIONS and op.function is not None:
            blank.update((each.memory, scope) for each in results if each and 0 not in each.shape)
        elif blank:
            for written in op.among(op.written, args, kwargs):
                blank.pop(written.memory, None)
            named = op.named(args, kwargs)
            # `baddbmm` and its kin do not read their first argument if beta is 0.
            named.pop("self" if named.get("beta") == 0 else shape_only_argument(op), None)
            viewed = [each.memory for each in results if each]
            for traced in entries_in(named.values()):
                if traced.memory not in viewed:
                    note_if_blank(traced)
    for traced in outputs:
        note_if_blank(traced)
    if places:
        first = next(iter(places))
        where = (f" in {first}" if first else "") + (f" and {len(places) - 1} more places" if len(places) > 1 else "")
        trace.note(
            f"an empty tensor{where} is used though no op wrote to it; if a kernel outside PyTorch's dispatcher did, "
            "its work is not counted (torch.library.custom_op and flopwise.map_op can add it)"
        )
