"""Says what a neural network costs: FLOPs, MACs, parameters and memory, counted exactly.

    report = flopwise.count(model, example_input)

Importing this package imports no framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _core
from ._api import compare, correlate, count, counting, diff, export, formula, predict, try_count
from ._calibration import Calibration, calibrate
from ._callback import keras_callback
from ._errors import Error, IncompleteWarning, OverBudget, UsageError
from ._results import Comparison, Correlation, Diff, Formula, Prediction, Report, Result, Sweep

__version__: str = _core.version

# The names that need PyTorch are left out, so that `import *` loads no framework either.
__all__ = [
    "Calibration",
    "Comparison",
    "Correlation",
    "Diff",
    "Error",
    "Formula",
    "IncompleteWarning",
    "OverBudget",
    "Prediction",
    "Report",
    "Result",
    "Sweep",
    "UsageError",
    "calibrate",
    "compare",
    "correlate",
    "count",
    "counting",
    "diff",
    "export",
    "formula",
    "keras_callback",
    "predict",
    "try_count",
]

if TYPE_CHECKING:
    from ._torch import Work as Work
    from ._torch import map_op as map_op
else:

    def __getattr__(name: str) -> Any:
        if name in ("map_op", "Work"):
            return getattr(import_module("._torch", __name__), name)
        raise AttributeError(f"module 'flopwise' has no attribute {name!r}")
