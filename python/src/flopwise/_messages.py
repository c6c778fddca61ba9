"""Runs a subcommand, and rewords its messages so that they name keywords instead of flags."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from . import _core
from ._errors import Error, UsageError

_FLAG = r"(?:--[a-z][\w-]*|-o)(?![\w-])(?![./]\w)"
# What a message may show after a flag: NAME=VALUE, which may be quoted for a shell, or a number, or a choice.
_SETTING = r"(?:[^\s'=]+=[\w,.]*\w|'(?:[^']|'\\'')+=[\w,]+')"
_VALUE = r"(?:\d(?:[\w,.]*\w)?|[A-Z]+|layer|dot|tflite-micro|best|h100|onnxruntime)(?![\w=-])"
_PART = re.compile(
    # A user's own text is in quotes, and a whole command line stays one.
    r"""(?P<kept>(?<!\w)'[^']*'(?!\w)|"[^"]*"|run: flopwise .*)"""
    rf"|(?<![^\s(])(?P<flag>{_FLAG})(?:(?P<settings> {_SETTING}(?: (?P=flag) {_SETTING})*)| (?P<value>{_VALUE}))?"
)


def _literal(text: str) -> str:
    """A number or a placeholder such as N stays as it is, and any other value is a string."""
    return text if re.fullmatch(r"\d+|[A-Z]+", text) else json.dumps(text, ensure_ascii=False)


def _keyword(found: re.Match[str]) -> str:
    if found["kept"]:
        return found["kept"]
    flag = found["flag"]
    keyword = "file" if flag == "-o" else flag[2:].replace("-", "_")
    if found["value"]:
        return f"{keyword}={_literal(found['value'])}"
    if not found["settings"]:
        return f"`{keyword}`"
    entries = []
    for setting in found["settings"][1:].split(f" {flag} "):
        name, _, value = (setting[1:-1].replace("'\\''", "'") if setting[0] == "'" else setting).rpartition("=")
        entries.append(f"{json.dumps(name, ensure_ascii=False)}: {_literal(value)}")
    return f"{keyword}={{{', '.join(entries)}}}"


def in_keywords(message: str) -> str:
    """The message with `max_flops` for --max-flops, and dim={"T": N} for --dim T=N."""
    return _PART.sub(_keyword, re.sub(r"^(\w+) has no flag ", r"\1 has no keyword ", message))


def run_subcommand(subcommand: str, words: Iterable[str], sources: dict[str, _core.Source]) -> _core.Outcome:
    """Runs it in this process. `sources` has the live model that each of some words stands for."""
    encoded = [os.fsencode(word) for word in words]
    if any(b"\0" in word for word in encoded):
        raise UsageError("a path or an option has a null character in it")
    try:
        return _core.run(subcommand, encoded, sources)
    except Error as error:
        # An error with further frames was raised in Python, and may quote the model's own exception.
        if error.__traceback__ and error.__traceback__.tb_next is None:
            error.args = (in_keywords(str(error)),)
        raise
