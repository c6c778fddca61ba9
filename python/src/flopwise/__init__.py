"""Says what a neural network costs: FLOPs, MACs, parameters and memory, counted exactly.

    report = flopwise.count(model, example_input)

The package needs Python 3.10 or later and nothing else, and importing it imports no framework. The C++ library does all
counting, without the GIL, and several threads may count at once.

Each flag of a subcommand is a keyword of the function of that name, with `_` for `-`. None leaves a keyword out, and a
string is read as on the command line. Errors and warnings name the keywords, but a report's notes name the flags.

| Flag | Keyword |
|---|---|
| `--input 1x3x224x224` | `input=(1, 3, 224, 224)` |
| `--input ids=1x128 --input mask=1x128` | `input={"ids": (1, 128), "mask": (1, 128)}`, or a list of shapes |
| `--input 1x3xSxS --dim S=128,256` | `input=(1, 3, "S", "S"), dim={"S": [128, 256]}` |
| `--value rate=16000` | `value={"rate": 16000}` |
| `--type bfloat16` | `type="bfloat16"`, or a type of PyTorch, TensorFlow or NumPy |
| `--exclude a --exclude b` | `exclude=["a", "b"]`, and likewise `output` and `freeze` |
| `--fuse` | `fuse=True` |
| `--max-flops 600M` | `max_flops=600e6`, or `"600M"` |
| `--peak-flops 19.5T,int8=624T` | `peak_flops={None: 19.5e12, "int8": 624e12}` |
| `-o report.html` | `file="report.html"` |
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
