"""Fetches the config and the safetensors headers of a model on the Hugging Face Hub. No weights are downloaded."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import Error

PREFIX = "hf://"
NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", re.ASCII)
FILE_ENDING = re.compile(r"\.(onnx|ort|pb|pbtxt|meta|keras|h5|hdf5|json|pt2|pth?|bin|tflite|gguf|safetensors|zip)$")


def is_hub_name(model: Any) -> bool:
    """A mistyped path must not be sent to the hub, so a name may not begin with a local folder or end as a file."""
    if not isinstance(model, str):
        return False
    if model.startswith(PREFIX):
        return True
    return bool(NAME.fullmatch(model)) and not FILE_ENDING.search(model) and not os.path.lexists(model.split("/")[0])


@contextlib.contextmanager
def fetched(model: str) -> Iterator[str]:
    """A temporary folder with the model's config, and with its shards cut off after their headers."""
    repository, _, revision = model.removeprefix(PREFIX).partition("@")
    try:
        import huggingface_hub
        from huggingface_hub.utils import NotASafetensorsRepoError
    except ImportError:
        raise Error(
            f"there is no file '{model}'; to fetch its config from the Hugging Face Hub, pip install huggingface_hub"
        ) from None
    try:
        config = huggingface_hub.hf_hub_download(repository, "config.json", revision=revision or None)
        shards = {}
        with contextlib.suppress(NotASafetensorsRepoError):
            shards = huggingface_hub.get_safetensors_metadata(repository, revision=revision or None).files_metadata
    except Exception as error:
        cause = " ".join(str(error).split())
        raise Error(f"there is no file '{model}', and fetching it from the Hugging Face Hub failed: {cause}") from error
    with tempfile.TemporaryDirectory(prefix="flopwise-") as parent:
        # The HTML page takes its title from the folder, which is named as in the hub's own cache.
        folder = Path(parent, "--".join(["models", *repository.split("/")]))
        folder.mkdir()
        shutil.copyfile(config, folder / "config.json")
        if shards:
            _write_headers(folder, shards)
        yield str(folder)


def _write_headers(folder: Path, shards: Mapping[str, Any]) -> None:
    """The shards get names of our own, so that a repository cannot choose where we write."""
    weight_map: dict[str, str] = {}
    for number, name in enumerate(sorted(shards), 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        tensors = shards[name].tensors
        header = json.dumps(
            {key: {"dtype": x.dtype, "shape": x.shape, "data_offsets": x.data_offsets} for key, x in tensors.items()}
        ).encode()
        (folder / file).write_bytes(len(header).to_bytes(8, "little") + header)
        weight_map |= dict.fromkeys(tensors, file)
    index = {"metadata": {"flopwise_headers_only": True}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index), encoding="utf-8")
