"""A function for each subcommand of the command."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

from . import _core, _hub
from ._errors import OverBudget, UsageError, warn_incomplete
from ._flags import file_word, words_of
from ._models import resolve
from ._results import INCOMPLETE, OVER_BUDGET, Comparison, Correlation, Diff, Formula, Prediction, Report, Result, Sweep

logger = logging.getLogger("flopwise")

Keywords = Mapping[str, Any] | None
Sizes = Sequence[int]
AnyResult = TypeVar("AnyResult", bound=Result)


class _Run(NamedTuple):
    outcome: _core.Outcome
    view: str


def _run(
    subcommand: str, models: Sequence[Any], args: tuple[Any, ...], kwargs: Keywords, options: dict[str, Any]
) -> _Run:
    with contextlib.ExitStack() as folders:
        # With example inputs a name is a mistake, which is reported without a fetch.
        fetch = not args and not kwargs
        local = [folders.enter_context(_hub.fetched(x)) if fetch and _hub.is_hub_name(x) else x for x in models]
        return _run_locally(subcommand, local, args, kwargs, options)


def _run_locally(
    subcommand: str, models: Sequence[Any], args: tuple[Any, ...], kwargs: Keywords, options: dict[str, Any]
) -> _Run:
    names: list[str] = []
    sources: dict[str, _core.Source] = {}
    remaining: list[dict[str, Any]] = []
    for model in models:
        remaining.append(dict(options))
        found = resolve(model, args, kwargs or {}, remaining[-1])
        names.append(found if isinstance(found, str) else "<live model>" + "'" * len(sources))
        if not isinstance(found, str):
            sources[names[-1]] = found
    if uneven := remaining[0].keys() ^ remaining[-1].keys():
        raise UsageError(f"{', '.join(sorted(uneven))} cannot be given to models of these two kinds at once")
    words = [os.fsencode(word) for word in [*words_of(remaining[0]), "--", *names]]
    if any(b"\0" in word for word in words):
        raise UsageError("a path or an option has a null character in it")
    view = options.get("view") or options.get("cmd") or ("op" if options.get("depth") is None else "scope")
    try:
        return _Run(_core.run(subcommand, words, sources), view)
    except UsageError as mistake:
        if sources and (unknown := re.fullmatch(r"(\w+ has no flag [^\s;]+)(.*)", str(mistake))):
            raise UsageError(f"{unknown[1]}; keywords for the model go in kwargs={{...}}{unknown[2]}") from None
        raise


def _filled(result: AnyResult, run: _Run) -> AnyResult:
    result._fill(*run)
    return result


def _gap(result: Result) -> str | None:
    """What to tell a user if the result lacks some nodes."""
    if result.complete and result._outcome.status != INCOMPLETE:
        return None
    message = next(line for line in result._outcome.messages if not line.startswith(("note: ", "over budget")))
    nodes = result.uncounted if isinstance(result, Report) else []
    if nodes:
        more = f"; and {len(nodes) - 1} more" if len(nodes) > 1 else ""
        message += " ({name}: {reason}{more})".format(**nodes[0], more=more)
    return message


def _within_budget(result: Result) -> None:
    if result._outcome.status == OVER_BUDGET and isinstance(result, (Report, Sweep)):
        error = OverBudget("; ".join(line for line in result._outcome.messages if line.startswith("over budget")))
        error.report = result
        raise error


def _checked(result: AnyResult) -> AnyResult:
    if gap := _gap(result):
        warn_incomplete(gap)
    _within_budget(result)
    return result


def _counted(model: Any, args: tuple[Any, ...], kwargs: Keywords, options: dict[str, Any]) -> Report | Sweep:
    run = _run("count", [model], args, kwargs, options)
    return _filled(Report(), run) if run.outcome.totals else _filled(Sweep(), run)


@overload
def count(model: Any, /, *example_inputs: Any, batch: Sizes, **options: Any) -> Sweep: ...
@overload
def count(model: Any, /, *example_inputs: Any, dim: Mapping[str, Sizes], **options: Any) -> Sweep: ...
@overload
def count(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Report: ...
def count(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Report | Sweep:
    """What a model costs.

    `model` is a path, the name of a built-in model or of one on the Hugging Face Hub, or a live model or function of
    PyTorch, Keras or TensorFlow. A live one is called with `example_inputs` and `kwargs`. Each flag of the command is a
    keyword, as in `convention="pytorch"`, `input=(1, 3, 224, 224)`, `dim={"T": 128}` or `max_flops=600e6`, and `file`
    stands for `-o`. A list of sizes in `batch` or `dim` gives a `Sweep`.

    Raises `Error` if the model cannot be counted, and warns with `IncompleteWarning` if only a part of it can.
    """
    return _checked(_counted(model, example_inputs, kwargs, options))


def try_count(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Report | Sweep | None:
    """As `count`, for a job that must go on: an error gives None, and errors and gaps go to the logger "flopwise"."""
    try:
        result = _counted(model, example_inputs, kwargs, options)
        if gap := _gap(result):
            logger.warning("%s", gap)
        _within_budget(result)
    except Exception as error:  # noqa: BLE001
        logger.warning("flopwise could not count the model: %s: %s", type(error).__name__, error)
        return None
    return result


@contextlib.contextmanager
def counting(**options: Any) -> Iterator[Report]:
    """Counts all PyTorch code in a `with` block, backward and optimizer included. The report is filled in on exit."""
    from . import _torch

    report = Report()
    recording = _torch.Recording()
    with recording:
        yield report
    _checked(_filled(report, _run("count", [recording.source()], (), None, options)))


def compare(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Comparison:
    """What TensorFlow's profiler, PyTorch's counter and fvcore would count, and why they differ."""
    return _checked(_filled(Comparison(), _run("compare", [model], example_inputs, kwargs, options)))


def diff(before: Any, after: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Diff:
    """What changed between two models. The inputs and the options apply to both."""
    return _checked(_filled(Diff(), _run("diff", [before, after], example_inputs, kwargs, options)))


def formula(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Formula:
    """A model's FLOPs, MACs and params as formulas in its sizes, as in `input=("B", 3, "H", "W")`."""
    return _filled(Formula(), _run("formula", [model], example_inputs, kwargs, options))


def predict(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Prediction:
    """How long a forward pass takes on `device`, or at least takes at `peak_flops` and `bandwidth`.

    `device` is the name of a built-in GPU, such as "h100", or a device file.
    """
    return _checked(_filled(Prediction(), _run("predict", [model], example_inputs, kwargs, options)))


def correlate(file: str | os.PathLike[str], model: str | os.PathLike[str] | None = None, **options: Any) -> Correlation:
    """Sets the times in a benchmark's output, a table or a profile against their counts.

    `model` is the ONNX file of an onnxruntime profile.
    """
    paths = [file_word(path) for path in (file, model) if path is not None]
    return _checked(_filled(Correlation(), _run_locally("correlate", paths, (), None, options)))


def _gives_weights(model: Any) -> bool:
    torch_capture = sys.modules.get(f"{__package__}._torch")
    return torch_capture is not None and torch_capture.gives_all_weights(model)


def export(
    model: Any, file: str | os.PathLike[str], /, *example_inputs: Any, kwargs: Keywords = None, **options: Any
) -> list[str]:
    """Writes a model as ONNX, or a .tflite file with our arena plan, and returns the notes on it.

    It warns if a live model's weights may be left out.
    """
    run = _run("export", [model], example_inputs, kwargs, options | {"file": file})
    if (
        not isinstance(model, (str, bytes, os.PathLike))
        and options.get("weights") != "none"
        and not _gives_weights(model)
    ):
        warnings.warn(f"{file} has the model's ops, but weights that were not read come from a seed", stacklevel=2)
    return [line.removeprefix("note: ") for line in run.outcome.messages]
