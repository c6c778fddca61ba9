"""Ops that take functions as arguments, such as `torch.cond` and `flex_attention`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .ops import Op
from .trace import Traced

if TYPE_CHECKING:
    from .mode import CaptureMode

_ATTENTION = Op(
    "aten.scaled_dot_product_attention",
    ["query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa"],
)


def run_higher_order(mode: CaptureMode, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Follows branches and loops as they run. Any other such op goes into the trace whole, and so is listed."""
    name, trace = function.name(), mode.trace
    if name == "cond":
        condition, if_true, if_false, operands = args
        trace.note("of each torch.cond, the branch that these inputs take is counted")
        with mode:
            return (if_true if condition else if_false)(*operands)
    if name == "while_loop":
        goes_on, body, carried, fixed = args
        trace.note("of each torch.while_loop, the trips that these inputs take are counted")
        with mode:
            while goes_on(*carried, *fixed):
                carried = body(*carried, *fixed)
        return tuple(carried)
    read: list[Traced] = []
    trace.encode([*args, *kwargs.values()], read)
    result = function(*args, **kwargs)
    results = trace.results(result, read)
    if name == "flex_attention":
        trace.note("flex_attention is counted as full attention, without its score_mod and its block mask")
        query, key, value = read[:3]
        arguments = [query, key, value, None, 0.0, False, args[5], query.shape[1] != key.shape[1]]
        trace.calls.append((_ATTENTION, mode.scope(), arguments, {}, results, None))
    else:
        trace.calls.append((Op(f"higher_order.{name}", ["operands"]), mode.scope(), [read], {}, results, None))
    return result
