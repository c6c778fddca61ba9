"""What the functions return. Each keeps its graph in C++, but not the model, and writes text only when asked."""

from __future__ import annotations

import html
import json
from functools import cached_property
from typing import Any

from . import _core
from ._errors import Error

Row = dict[str, Any]

# The command's exit statuses.
INCOMPLETE = 3
OVER_BUDGET = 4

_ROWS_OF_VIEW = {"op": "by_op", "scope": "by_scope", "code": "by_line", "weights": "weights"}


def _flat(row: Row) -> Row:
    """A row with its statistics among the other columns."""
    return row.pop("statistics", {}) | row if "statistics" in row else row


class Result:
    """What the results have in common. Each prints as the command's table.

    A result keeps the graph, but not the model, and writes text only when asked. It cannot be pickled, so send `totals`
    or `to_dict()` to another process.
    """

    def __init__(self) -> None:
        self._filled: _core.Outcome | None = None
        self._view = "op"

    def _fill(self, outcome: _core.Outcome, view: str) -> None:
        self._filled, self._view = outcome, view

    @property
    def _outcome(self) -> _core.Outcome:
        if self._filled is None:
            raise Error("the report is filled in when the block of flopwise.counting() has ended without an error")
        return self._filled

    @cached_property
    def _document(self) -> dict[str, Any]:
        return self.to_dict()

    def render(self, format: str | None = None, *, view: str | None = None) -> str:
        """The text in a format of the command, such as "markdown". The defaults are those of the first call."""
        return self._outcome.render(format or "", view or "")

    def to_dict(self, *, view: str | None = None) -> dict[str, Any]:
        """The command's JSON document."""
        document: dict[str, Any] = json.loads(self.render("json", view=view))
        return document

    @property
    def complete(self) -> bool:
        """False if some nodes could not be counted."""
        return self._outcome.status != INCOMPLETE

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made."""
        return list(self._document.get("notes", []))

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        return str(self) if self._filled else f"<{type(self).__name__}, not filled in yet>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


class Report(Result):
    """What a model costs. Every count is an exact int, and a notebook shows the HTML page."""

    @property
    def totals(self) -> dict[str, int]:
        """All totals by their JSON keys, with the ops' own statistics."""
        return self._outcome.totals

    @property
    def flops(self) -> int:
        """FLOPs by the chosen convention. Those that `backward=True` adds are apart, in `backward_flops`."""
        return self.totals["flops"]

    @property
    def backward_flops(self) -> int | None:
        """The FLOPs of the backward pass, or None without `backward=True`."""
        return self.totals.get("backward_flops")

    @property
    def macs(self) -> int:
        """Multiply-accumulates in convolutions and matrix products."""
        return self.totals["macs"]

    @property
    def params(self) -> int:
        """Elements of the parameters."""
        return self.totals["params"]

    @property
    def buffers(self) -> int:
        """Elements of the other stored tensors, such as running statistics."""
        return self.totals["buffers"]

    @property
    def bytes_read(self) -> int:
        """Bytes that all ops read."""
        return self.totals["bytes_read"]

    @property
    def bytes_written(self) -> int:
        """Bytes that all ops write."""
        return self.totals["bytes_written"]

    @property
    def weight_bytes(self) -> int:
        """Bytes of parameters and buffers."""
        return self.totals["weight_bytes"]

    @property
    def state_bytes(self) -> int:
        """Bytes that are kept between runs, such as a key/value cache or an optimizer's state."""
        return self.totals["state_bytes"]

    @property
    def peak_activation_bytes(self) -> int:
        """The most bytes of activations that are alive at once."""
        return self.totals["peak_activation_bytes"]

    @property
    def arena_bytes(self) -> int | None:
        """The size of the arena, or None without `arena=`. `rows("arena")` has the offsets."""
        return self.totals.get("arena_bytes")

    @property
    def memory_bytes(self) -> int:
        """Weights, state, and peak activations or the arena together. With `train`, the peak of the step.

        It is that of the whole model, whatever the filters.
        """
        return self.totals["memory_bytes"]

    @property
    def complete(self) -> bool:
        """False if some nodes could not be counted; `uncounted` lists them."""
        return self._outcome.status == 0 or bool(self._document["complete"])

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made."""
        return self._outcome.notes

    @property
    def uncounted(self) -> list[dict[str, str]]:
        """The `name`, `op` and `reason` of each node that the totals lack."""
        return [] if self.complete else [dict(node) for node in self._document["uncounted"]]

    def rows(self, view: str | None = None) -> list[Row]:
        """The rows of a view, for `pandas.DataFrame`. The default is the printed one. An unknown count is None."""
        view = view or self._view
        if view == "arena":
            return list(self.to_dict(view=view)["arena"]["blocks"])
        return [_flat(row) for row in self.to_dict(view=view)[_ROWS_OF_VIEW.get(view, "layers")]]

    def _repr_html_(self) -> str:
        # In a frame, the page's style and script cannot reach the notebook, nor another report in it.
        page = html.escape(self.render("html"))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:42em;border:0" srcdoc="{page}"></iframe>'


class Sweep(Result):
    """A model's totals at each combination of some sizes."""

    @property
    def complete(self) -> bool:
        """False if some nodes could not be counted at some point."""
        return self._outcome.status == 0 or bool(self._document["complete"])

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made at any point."""
        return list(dict.fromkeys(note for point in self._document["points"] for note in point["notes"]))

    def rows(self) -> list[Row]:
        """The sizes, the totals and `complete` of each point, for `pandas.DataFrame`."""
        return [
            {**point["sizes"], **point["totals"], "complete": point["complete"]} for point in self._document["points"]
        ]


class Comparison(Result):
    """A model's FLOPs as each tool would count them."""

    @property
    def totals(self) -> dict[str, int]:
        """The FLOPs under each convention."""
        return dict(self._document["totals"])

    @property
    def differences(self) -> list[Row]:
        """The reasons why each convention differs from "executed", with their FLOPs."""
        return list(self.to_dict()["differences"])

    def rows(self) -> list[Row]:
        """Each op's FLOPs under each convention, for `pandas.DataFrame`."""
        return list(self.to_dict()["by_op"])


class Diff(Result):
    """What changed between two models."""

    @property
    def before(self) -> dict[str, Any]:
        """The totals of the first model."""
        return dict(self._document["before"]["totals"])

    @property
    def after(self) -> dict[str, Any]:
        """The totals of the second model."""
        return dict(self._document["after"]["totals"])

    @property
    def change(self) -> dict[str, Any]:
        """The second's totals less the first's."""
        return dict(self._document["change"])

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made about either model."""
        return list(dict.fromkeys(self._document["before"]["notes"] + self._document["after"]["notes"]))

    def rows(self, view: str | None = None) -> list[Row]:
        """The rows that differ, with the change in each count, for `pandas.DataFrame`."""
        rows = self.to_dict(view=view)["rows"]
        return [{key: value for key, value in row.items() if key != "change"} | row["change"] for row in rows]


class Formula(Result):
    """A model's cost as text in the names of its sizes."""

    @property
    def flops(self) -> str:
        """The executed FLOPs."""
        return str(self._document["flops"])

    @property
    def macs(self) -> str:
        """The multiply-accumulates."""
        return str(self._document["macs"])

    @property
    def params(self) -> str:
        """The parameters."""
        return str(self._document["params"])

    @property
    def where(self) -> dict[str, str]:
        """The terms that the formulas abbreviate, by their names."""
        return dict(self._document["where"])

    @property
    def requires(self) -> list[str]:
        """The conditions on the sizes under which the formulas hold."""
        return list(self._document["requires"])


class Prediction(Result):
    """How long a forward pass or a training step takes on a device."""

    @property
    def seconds(self) -> float:
        """The time of one pass or step."""
        return float(self._document["totals"]["seconds"])

    @property
    def basis(self) -> str:
        """Either "predicted" or, for a data sheet, "lower bound"."""
        return str(self._document["basis"])

    @property
    def totals(self) -> dict[str, Any]:
        """The time with the FLOPs, bytes and rates behind it."""
        return dict(self._document["totals"])

    def rows(self, view: str | None = None) -> list[Row]:
        """The time of each row of a view, for `pandas.DataFrame`. The default is the printed one."""
        document = self.to_dict(view=view)
        return list(document[{"op": "by_op", "layer": "layers"}.get(document["view"], "rows")])


class Correlation(Result):
    """Measured times beside their counts."""

    @property
    def totals(self) -> dict[str, Any]:
        """The whole time, the rates that were reached, and the share that has no count."""
        return dict(self._document["totals"])

    def rows(self) -> list[Row]:
        """Each measured kernel, layer or benchmark, for `pandas.DataFrame`."""
        return list(self.to_dict()["rows"])
