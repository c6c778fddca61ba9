"""Spells keywords as the command's flags. Reading and checking them is left to the command's own code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._errors import UsageError

# Each entry of a list is one use of these flags. In any other, a list is one value with commas.
_REPEATED = frozenset({"output", "exclude", "freeze", "peak_flops", "input_layer", "input_tensor"})


def words_of(options: Mapping[str, Any]) -> list[str]:
    """The command line for some keywords. One that is None counts as left out."""
    words: list[str] = []
    for keyword, value in options.items():
        if value is None:
            continue
        if keyword == "file":
            words += ["-o", file_word(value)]
        elif keyword in ("device", "model") and isinstance(value, os.PathLike):
            words.append(f"--{keyword}={file_word(value)}")
        else:
            words += [f"--{keyword.replace('_', '-')}={text}" for text in _uses(keyword, value)]
    return words


def file_word(path: str | bytes | os.PathLike[Any]) -> str:
    """A path that the command cannot take for a flag, for standard output or for a built-in model."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise UsageError(f"a path is needed here, not a {type(path).__name__}")
    text = os.fsdecode(path)
    return os.path.join(os.curdir, text) if text.startswith("-") or (text and not {".", "/"} & set(text)) else text


def _uses(keyword: str, value: Any) -> Iterator[str]:
    if getattr(value, "ndim", 0) > 1:
        raise UsageError(f"{keyword} is given a tensor; example inputs go by position, or by name in kwargs={{...}}")
    if keyword == "input":
        yield from _shapes(value)
    elif keyword in ("type", "autocast") or keyword.endswith("_type"):
        yield _type_name(value)
    elif isinstance(value, Mapping):
        for name, entry in value.items():
            text = _text(keyword, entry)
            yield text if name is None else f"{_type_name(name) if keyword == 'peak_flops' else name}={text}"
    elif keyword in ("checkpoint", "lora_layers") and _is_list(value):
        yield "|".join(_text(keyword, entry) for entry in value)
    elif keyword in _REPEATED and _is_list(value):
        yield from (_text(keyword, entry) for entry in value)
    else:
        yield _text(keyword, value)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes)) and getattr(value, "ndim", 1) != 0


def _text(keyword: str, value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    if not _is_list(value):
        return str(getattr(value, "pattern", value))
    entries = [_text(keyword, entry) for entry in value]
    # A list of one size is still a sweep, and the comma says so.
    return ",".join(entries) + ("," if len(entries) == 1 and keyword in ("batch", "batch_size", "dim") else "")


def _type_name(value: Any) -> str:
    """The name in "int8", `torch.int8`, `tf.int8` or `numpy.int8`."""
    return str(getattr(value, "name", None) or getattr(value, "__name__", value)).removeprefix("torch.")


def _shapes(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{name}={_shape(shape)}" for name, shape in value.items())
        return
    if _is_list(value):
        value = list(value)
        if value and all(_is_list(entry) for entry in value):
            yield from map(_shape, value)
            return
    yield _shape(value)


def _shape(shape: Any) -> str:
    if isinstance(shape, str):
        return shape
    sizes = list(shape) if _is_list(shape) else [None]
    if any(size is None or _is_list(size) for size in sizes):
        raise UsageError(f"input takes a shape with a size for each axis, such as (1, 3, 224, 224), not {shape!r:.80}")
    return ",".join(_text("input", size) for size in sizes) + ("," if len(sizes) == 1 else "") or "scalar"
