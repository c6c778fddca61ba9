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
from ._messages import in_keywords, run_subcommand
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
    view = options.get("view") or options.get("cmd") or ("op" if options.get("depth") is None else "scope")
    try:
        return _Run(run_subcommand(subcommand, [*words_of(remaining[0]), "--", *names], sources), view)
    except UsageError as mistake:
        if sources and (unknown := re.fullmatch(r"(\w+ has no keyword [^\s;]+)(.*)", str(mistake))):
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
    return in_keywords(message)


def _within_budget(result: Result) -> None:
    if result._outcome.status == OVER_BUDGET and isinstance(result, (Report, Sweep)):
        lines = [line for line in result._outcome.messages if line.startswith("over budget")]
        error = OverBudget(in_keywords("; ".join(lines)))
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
    """Counts what a model costs.

    `model` is a path, the name of a built-in model or of one on the Hugging Face Hub, or a live model or function of
    PyTorch, Keras or TensorFlow. A `pathlib.Path` is always a file. A live model is called as
    `model(*example_inputs, **kwargs)`, and `input=` can give shapes in place of the examples.

    The options are the flags of `flopwise count`. `batch` replaces the leading axis of every example input. A list of
    sizes in `batch` or `dim` gives a `Sweep` in place of a `Report`.

    It raises `Error` if the model cannot be counted, and `OverBudget` if a total is above `max_flops` or another
    budget. It warns with `IncompleteWarning` if only a part of the model can be counted.
    """
    return _checked(_counted(model, example_inputs, kwargs, options))


def try_count(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Report | Sweep | None:
    """Counts as `count` does, for a job that must go on.

    It neither raises nor warns. An error gives None, and errors and uncounted nodes go to the logger "flopwise".
    """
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
    """Counts all PyTorch code that this thread runs in a `with` block, backward passes and optimizers included.

    The report is filled in when the block ends. The options are those of `count`.

        with flopwise.counting() as report:
            model(x).sum().backward()
    """
    from . import _torch

    report = Report()
    recording = _torch.Recording()
    with recording:
        yield report
    _checked(_filled(report, _run("count", [recording.source()], (), None, options)))


def compare(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Comparison:
    """Says what TensorFlow's profiler, PyTorch's counter and fvcore would count, and why they differ."""
    return _checked(_filled(Comparison(), _run("compare", [model], example_inputs, kwargs, options)))


def diff(before: Any, after: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Diff:
    """Says what changed between two models. The inputs and the options apply to both."""
    return _checked(_filled(Diff(), _run("diff", [before, after], example_inputs, kwargs, options)))


def formula(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Formula:
    """Gives a model's FLOPs, MACs and params as formulas in its sizes.

    Name the sizes as in `input=("B", 3, "H", "W")`. A PyTorch model goes through `torch.export` for this.
    """
    return _filled(Formula(), _run("formula", [model], example_inputs, kwargs, options))


def predict(model: Any, /, *example_inputs: Any, kwargs: Keywords = None, **options: Any) -> Prediction:
    """Predicts how long a forward pass takes, or with `train` a training step.

    `device` is the name of a built-in GPU, such as "h100", or a device file. A `pathlib.Path` is always a file.
    `peak_flops` and `bandwidth` in its place give a lower bound.
    """
    return _checked(_filled(Prediction(), _run("predict", [model], example_inputs, kwargs, options)))


def correlate(timings: str | os.PathLike[str], /, **options: Any) -> Correlation:
    """Sets the times in a benchmark's output, a table or a profile against their counts.

    A profile of onnxruntime needs its ONNX file in `model=`.
    """
    return _checked(_filled(Correlation(), _run_locally("correlate", [file_word(timings)], (), None, options)))


def _gives_weights(model: Any) -> bool:
    torch_capture = sys.modules.get(f"{__package__}._torch")
    return torch_capture is not None and torch_capture.gives_all_weights(model)


def export(
    model: Any, file: str | os.PathLike[str], /, *example_inputs: Any, kwargs: Keywords = None, **options: Any
) -> list[str]:
    """Writes a model as ONNX, or copies a .tflite file with a plan of its arena, and returns the notes on it.

    A PyTorch module or program gives its own weights. Those of Keras, TensorFlow and the meta device are drawn from a
    seed, with a warning.
    """
    run = _run("export", [model], example_inputs, kwargs, options | {"file": file})
    if (
        not isinstance(model, (str, bytes, os.PathLike))
        and options.get("weights") != "none"
        and not _gives_weights(model)
    ):
        warnings.warn(f"{file} has the model's ops, but weights that were not read come from a seed", stacklevel=2)
    return [line.removeprefix("note: ") for line in run.outcome.messages]
