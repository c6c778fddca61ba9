"""A Keras callback that logs a model's cost once."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ._api import try_count
from ._results import Report, Sweep


def keras_callback(*example_inputs: Any, log: Callable[[str], object] = print, **options: Any) -> Any:
    """Makes a callback for `model.fit` that gives `log` the model's report once, and keeps it as `report`.

    It works in Keras 2 and 3. It counts when training begins, or after the first epoch if the model is not built
    before. The other arguments are those of `try_count`, so a model that cannot be counted still trains.
    """
    # Keras 3 takes a callback of Keras 2, but not the reverse.
    base: Any = import_module("tf_keras" if "tf_keras" in sys.modules else "keras").callbacks.Callback

    class CostLogger(base):
        report: Report | Sweep | None = None
        _tried = False

        def on_train_begin(self, logs: Any = None) -> None:
            if self.model.built:
                self._count_once()

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            self._count_once()

        def _count_once(self) -> None:
            if self._tried:
                return
            self._tried = True
            self.report = try_count(self.model, *example_inputs, **options)
            if self.report is not None:
                log(str(self.report))

    return CostLogger()
