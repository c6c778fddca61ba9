"""Hub names, against a server of our own that the real huggingface_hub talks to."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import flopwise
from flopwise import _hub

WIDTH, HIDDEN, TOKENS = 64, 128, 4096
CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": 4,
    "num_hidden_layers": 1,
    "vocab_size": TOKENS,
    "tie_word_embeddings": True,
}
TABLE = {"model.embed_tokens.weight": (TOKENS, WIDTH), "model.norm.weight": (1, WIDTH)}
LAYER = {
    **{f"model.layers.0.self_attn.{name}_proj.weight": (WIDTH, WIDTH) for name in "qkvo"},
    **{f"model.layers.0.mlp.{name}_proj.weight": (HIDDEN, WIDTH) for name in ("gate", "up", "down")},
    **{f"model.layers.0.{name}_layernorm.weight": (1, WIDTH) for name in ("input", "post_attention")},
}
PARAMS = TOKENS * WIDTH + 4 * WIDTH * WIDTH + 3 * HIDDEN * WIDTH + 3 * WIDTH


def safetensors(shapes):
    header, end = {}, 0
    for name, (rows, columns) in shapes.items():
        header[name] = {"dtype": "BF16", "shape": [rows, columns], "data_offsets": [end, end + 2 * rows * columns]}
        end += 2 * rows * columns
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(end)


INDEX = {"weight_map": dict.fromkeys(TABLE, "a.safetensors") | dict.fromkeys(LAYER, "b.safetensors")}
FILES = {
    **{f"/us/{name}/resolve/main/config.json": json.dumps(CONFIG).encode() for name in ("whole", "sharded", "bare")},
    "/us/whole/resolve/main/model.safetensors": safetensors(TABLE | LAYER),
    "/us/whole/resolve/old/config.json": json.dumps(CONFIG | {"vocab_size": TOKENS - 1}).encode(),
    "/us/sharded/resolve/main/model.safetensors.index.json": json.dumps(INDEX).encode(),
    "/us/sharded/resolve/main/a.safetensors": safetensors(TABLE),
    "/us/sharded/resolve/main/b.safetensors": safetensors(LAYER),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        return self.answer()

    def do_GET(self):
        body = self.answer()
        self.server.largest_answer = max(self.server.largest_answer, len(body))
        self.wfile.write(body)

    def answer(self):
        path = self.path.partition("?")[0]
        body, status = FILES.get(path, b""), 200 if path in FILES else 404
        if body and (wanted := self.headers.get("range")):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            body, status = body[first : last + 1], 206
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{abs(hash(path)):x}"')
        self.send_header("X-Repo-Commit", ("b" if "/old/" in path else "a") * 40)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


# huggingface_hub reads its endpoint when it is imported, so the counts run in a process of their own.
SCRIPT = """
import json, sys, flopwise
found = {}
for name in sys.argv[1:]:
    try:
        report = flopwise.count(name, input=(1, 8))
        found[name] = [report.params, report.weight_bytes]
    except flopwise.Error as error:
        found[name] = str(error)
print(json.dumps(found))
"""


def test_a_hub_name_fetches_only_the_config_and_headers(tmp_path):
    pytest.importorskip("huggingface_hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.largest_answer = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "no_proxy": "127.0.0.1",
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
        }
        names = ["us/whole", "hf://us/sharded", "us/bare", "us/whole@old", "us/absent"]
        try:
            output = subprocess.check_output([sys.executable, "-c", SCRIPT, *names], env=env, cwd=tmp_path, timeout=120)
        finally:
            server.shutdown()
    found = json.loads(output)
    assert found["us/whole"] == found["hf://us/sharded"] == [PARAMS, 2 * PARAMS]
    assert found["us/bare"] == [PARAMS, 4 * PARAMS]
    assert found["us/whole@old"][0] == PARAMS - WIDTH
    assert "fetching it from the Hugging Face Hub failed" in found["us/absent"]
    assert "\n" not in found["us/absent"]
    assert server.largest_answer < 2 * TOKENS * WIDTH / 4


def test_a_hub_name_without_the_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(flopwise.Error, match="no file 'us/whole'.*pip install huggingface_hub"):
        flopwise.count("us/whole")


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for path in ["models/absent", "other/absent.onnx", "./a/b", "/a/b", "a/b/c", "gpt2", tmp_path / "a"]:
        assert not _hub.is_hub_name(path), path
    for name in ["Qwen/Qwen2.5-0.5B", "us/whole@refs/pr/1", "hf://models/absent", "hf://gpt2"]:
        assert _hub.is_hub_name(name), name
