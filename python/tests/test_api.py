"""The API on files and built-in models, which needs no framework. The command is the peer for the keywords."""

import html.parser
import json
import logging
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flopwise

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ.get("FLOPWISE_COMMAND") or shutil.which("flopwise")
GRU = ROOT / "tests/tensorflow/fixtures/gru_frozen.pb"


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, **config}}


def dense(name, units):
    return layer("Dense", name, units=units, activation="linear", use_bias=False)


def config_file(path, *layers, name="net"):
    first = layer("InputLayer", "x", batch_shape=[None, 8])
    path.write_text(json.dumps(layer("Sequential", name, layers=[first, *layers])))
    return path


@pytest.fixture
def small(tmp_path):
    return config_file(tmp_path / "small.json", dense("a", 16), dense("b", 4))


@pytest.fixture
def gapped(tmp_path):
    return config_file(tmp_path / "gapped.json", dense("a", 16), layer("Mystery", "odd"))


SMALL_MACS = 8 * 16 + 16 * 4


def test_totals_are_exact_ints(small):
    report = flopwise.count(small, batch=3)
    assert (report.macs, report.flops, report.params, report.buffers) == (3 * SMALL_MACS, 6 * SMALL_MACS, SMALL_MACS, 0)
    assert (report.weight_bytes, report.peak_activation_bytes) == (4 * SMALL_MACS, 4 * 3 * (8 + 16))
    assert (report.bytes_read, report.bytes_written) == (4 * (3 * (8 + 16) + SMALL_MACS), 4 * 3 * (16 + 4))
    assert (report.complete, report.uncounted, report.notes, report.backward_flops) == (True, [], [], None)
    huge = 10**17 + 1
    assert flopwise.count(small, batch=huge).flops == 2 * huge * SMALL_MACS > 2**64


def test_memory_is_weights_cache_and_peak():
    report = flopwise.count("gpt2", dim={"cached": 16})
    assert report.state_bytes > 0
    assert report.memory_bytes == report.weight_bytes + report.state_bytes + report.peak_activation_bytes


@pytest.mark.skipif(not COMMAND, reason="the flopwise command is not on the PATH")
@pytest.mark.parametrize(
    ("function", "models", "options", "flags"),
    [
        (
            "count",
            ["resnet18"],
            {"input": (2, 3, 64, 64), "depth": 1, "fuse": True},
            "--input 2x3x64x64 --depth 1 --fuse",
        ),
        ("count", ["resnet18"], {"input": (1, 3, "H", 64), "dim": {"H": 32}}, "--input 1x3x32x64"),
        ("count", ["resnet18"], {"exclude": ["[R]eLU", re.compile("Add")]}, "--exclude ReLU --exclude Add"),
        ("count", ["resnet18"], {"backward": True, "per_sample": False, "sort": None}, "--backward"),
        ("count", ["resnet18"], {"convention": "fvcore", "min_flops": 1e7}, "--convention fvcore --min-flops 10M"),
        (
            "count",
            ["gpt2"],
            {"type": "int8", "last_token": True, "format": "csv"},
            "--type int8 --last-token --format csv",
        ),
        ("count", ["gpt2"], {"batch": range(1, 3), "dim": {"T": (4, 8)}}, "--batch 1,2 --dim T=4,8"),
        (
            "count",
            [GRU],
            {"output": "Identity", "statistics": ["macs", "flops"]},
            "--output Identity --statistics macs,flops",
        ),
        ("compare", ["resnet18"], {"scope": "stem"}, "--scope stem"),
        ("diff", ["resnet18", "resnet50"], {"view": "scope", "depth": 1}, "--view scope --depth 1"),
        ("formula", ["gpt2"], {"input": (1, "T"), "format": "latex"}, "--input 1,T --format latex"),
        (
            "predict",
            ["resnet18"],
            {"peak_flops": {"float32": 2e12, "int8": "8T"}, "bandwidth": 1e11},
            "--peak-flops float32=2T,int8=8T --bandwidth 100GB/s",
        ),
    ],
)
def test_keywords_are_the_commands_flags(function, models, options, flags):
    printed = subprocess.run([COMMAND, function, *models, *flags.split()], capture_output=True, text=True, check=True)
    assert getattr(flopwise, function)(*models, **options).render() == printed.stdout


def test_rows_add_up_in_any_view(small):
    report = flopwise.count(small, view="layer")
    assert [(row["name"], row["macs"]) for row in report.rows()] == [("a", 8 * 16), ("b", 16 * 4)]
    assert [row["macs"] for row in report.rows("op")] == [SMALL_MACS]
    assert [row["params"] for row in report.rows("weights")] == [8 * 16, 16 * 4]
    with pytest.raises(flopwise.UsageError, match="did you mean layer"):
        report.rows("layers")
    with pytest.raises(flopwise.UsageError, match="is not one of"):
        flopwise.compare(small).render("html")


def test_pandas_takes_every_kind_of_rows(small):
    pandas = pytest.importorskip("pandas")
    assert pandas.DataFrame(flopwise.count(small).rows("layer"))["macs"].sum() == SMALL_MACS
    assert list(pandas.DataFrame(flopwise.count(small, batch=[2, 5]).rows())["batch"]) == [2, 5]
    assert pandas.DataFrame(flopwise.compare(small).rows())["fvcore"].sum() == SMALL_MACS


def test_a_list_of_one_size_is_a_sweep(small):
    assert [row["macs"] for row in flopwise.count(small, batch=[2]).rows()] == [2 * SMALL_MACS]


def test_a_report_outlives_its_file(small):
    report = flopwise.count(small)
    small.unlink()
    assert report.to_dict()["totals"]["macs"] == SMALL_MACS


def test_diff_formula_and_predict(small, tmp_path):
    change = flopwise.diff(small, config_file(tmp_path / "wide.json", dense("a", 16), dense("b", 6)), view="layer")
    assert change.change["macs"] == change.after["macs"] - change.before["macs"] == 16 * 2
    assert [(row["name"], row["status"], row["macs"]) for row in change.rows()] == [("b", "changed", 16 * 2)]
    assert flopwise.formula(small, batch="N").macs == f"{SMALL_MACS}*N"
    bound = flopwise.predict(small, peak_flops=1000, bandwidth=1e18)
    assert (bound.seconds, bound.basis) == (pytest.approx(2 * SMALL_MACS / 1000), "lower bound")
    for view in ("op", "layer", "scope"):
        assert sum(row["seconds"] for row in bound.rows(view)) == pytest.approx(bound.seconds)


def test_export_writes_a_model_of_the_same_cost(small, tmp_path):
    flopwise.export(small, tmp_path / "small.onnx", open_batch=True)
    assert flopwise.count(tmp_path / "small.onnx", batch=7).macs == 7 * SMALL_MACS
    with pytest.raises(flopwise.UsageError, match="would overwrite the model"):
        flopwise.export(tmp_path / "small.onnx", tmp_path / "small.onnx")


def test_file_writes_by_its_ending_and_forgets_earlier_inputs(small, tmp_path):
    other = config_file(tmp_path / "other.json", dense("a", 2))
    flopwise.count(other)
    flopwise.count(small, file=other)
    assert json.loads(other.read_text())["totals"]["macs"] == SMALL_MACS


@pytest.mark.parametrize("name", ["resnet18", "--fuse", "caf\udce9.json"])
def test_a_path_is_always_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert flopwise.count(config_file(Path(name), dense("a", 2))).macs == 8 * 2


def test_a_gap_warns_at_the_callers_line(gapped):
    with pytest.warns(flopwise.IncompleteWarning, match="odd.*Mystery") as caught:
        report = flopwise.count(gapped)
    assert [warning.filename for warning in caught] == [__file__]
    assert (report.macs, report.complete, [node["name"] for node in report.uncounted]) == (8 * 16, False, ["odd"])
    assert report.rows("layer")[1]["macs"] is None


@pytest.mark.parametrize(
    "call",
    [
        lambda model: flopwise.count(model, batch=[1, 2]),
        lambda model: flopwise.compare(model),
        lambda model: flopwise.diff("resnet18", model),
        lambda model: flopwise.predict(model, peak_flops="1T", bandwidth="1G"),
    ],
)
def test_every_result_warns_of_a_gap(gapped, call):
    with pytest.warns(flopwise.IncompleteWarning):
        assert not call(gapped).complete


def test_budgets(small, gapped):
    assert flopwise.count(small, max_macs=SMALL_MACS).complete
    with pytest.raises(flopwise.OverBudget, match="1 more than") as caught:
        flopwise.count(small, max_macs=SMALL_MACS - 1)
    assert (caught.value.report.macs, caught.value.report.complete) == (SMALL_MACS, True)
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
    with pytest.raises(flopwise.OverBudget), pytest.warns(flopwise.IncompleteWarning):
        flopwise.count(gapped, max_macs=0)


@pytest.mark.parametrize(
    ("model", "options", "kind", "message"),
    [
        ("resnet5", {}, flopwise.Error, "did you mean"),
        ("absent.onnx", {}, flopwise.Error, "absent.onnx"),
        ("a\0b", {}, flopwise.UsageError, "null character"),
        ("", {}, flopwise.UsageError, "empty"),
        (42, {}, flopwise.UsageError, "int is no model"),
        (dict, {}, flopwise.UsageError, "dict is a class"),
        ("resnet18", {"kwargs": {"x": 1}}, flopwise.UsageError, "example inputs are for live models"),
        ("resnet18", {"fuze": False}, flopwise.UsageError, "count has no keyword `fuze`; did you mean `fuse`"),
        ("resnet18", {"max_arena": 1}, flopwise.UsageError, '`max_arena` needs .*: arena="tflite-micro", or best'),
        ("resnet18", {"lora": 4}, flopwise.UsageError, "`lora` requires `train`"),
        ("resnet18", {"view": "a --batch"}, flopwise.UsageError, '`view`: "a --batch" is not one of'),
        ("resnet18", {"output": "x"}, flopwise.Error, 'view="layer" lists them'),
        ("resnet18", {"max_flops": "1M"}, flopwise.OverBudget, 'more than max_flops="1M"'),
        ("resnet18", {"batch": -1}, flopwise.UsageError, "not a whole number"),
        ("resnet18", {"batch": []}, flopwise.UsageError, "empty"),
        ("resnet18", {"input": (None, 3, 8, 8)}, flopwise.UsageError, "a size for each axis"),
        ("resnet18", {"input": (1, 3)}, flopwise.UsageError, "takes 4 axes"),
        ("resnet18", {"max_flops": float("nan")}, flopwise.UsageError, "not an amount"),
    ],
)
def test_errors_name_their_cause_and_try_count_logs_them(model, options, kind, message, caplog):
    with pytest.raises(kind, match=message):
        flopwise.count(model, **options)
    with caplog.at_level(logging.WARNING, "flopwise"):
        assert flopwise.try_count(model, **options) is None
    assert re.search(message, caplog.text)


def test_an_error_shows_the_keyword_that_would_mend_it(tmp_path):
    for name, keyword in [("x", 'input={"x": SHAPE}'), ("it's x", """input={"it's x": SHAPE}""")]:
        path = tmp_path / "open.json"
        first = layer("InputLayer", name, batch_shape=[None, None, 8])
        path.write_text(json.dumps(layer("Sequential", "net", layers=[first, dense("a", 4)])))
        with pytest.raises(flopwise.Error, match=re.escape(keyword)):
            flopwise.count(path)


@pytest.mark.filterwarnings("error")
def test_try_count_logs_a_gap_and_does_not_warn(gapped, caplog):
    assert flopwise.try_count(gapped).macs == 8 * 16
    assert "incomplete" in caplog.text


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


def test_names_stay_text_in_a_notebook(tmp_path):
    name = '"></iframe></pre></script><img src=x>'
    model = config_file(tmp_path / "named.json", dense(name, 2), name=name)
    [(tag, attributes)] = Tags(flopwise.count(model)._repr_html_()).found
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == flopwise.count(model).render("html")
    assert "img" not in dict(Tags(attributes["srcdoc"]).found)
    assert Tags(flopwise.compare(model)._repr_html_()).found == [("pre", {})]


def test_threads_do_not_disturb_each_other(small, tmp_path):
    def work(batch):
        flopwise.count(small, batch=batch, file=tmp_path / f"{batch}.json")
        return json.loads((tmp_path / f"{batch}.json").read_text())["totals"]["macs"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 65))) == [batch * SMALL_MACS for batch in range(1, 65)]


def test_other_threads_run_during_a_count():
    # The interpreter never takes the lock away from this thread, so the other one runs only if a count gives it up.
    started, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (started.wait(), ran.append(True)))
    other.start()
    flopwise.count("resnet18")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        started.set()
        ran_meanwhile = any(flopwise.count("resnet50").complete and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def run_python(program, *arguments):
    words = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_changed_byte_in_an_h5_file_gives_a_count_or_an_error(tmp_path):
    sound_file = ROOT / "tests/keras/fixtures/tiny.h5"
    try:
        flopwise.count(sound_file)
    except flopwise.Error as error:
        if "lacks HDF5" not in str(error):
            raise
        pytest.skip("this build lacks HDF5")
    sound = sound_file.read_bytes()
    attribute, heap = sound.index(b"model_config"), sound.index(b"GCOL")
    places = [attribute + offset for offset in (-5, -3, -1, 16, 22, 30, 51, 62)] + [heap + 9, heap + 24, heap + 27]
    for at in places:
        (tmp_path / f"{at}.h5").write_bytes(sound[:at] + bytes([sound[at] ^ 255]) + sound[at + 1 :])
    program = """
import faulthandler, os, sys, flopwise
faulthandler.enable(os.dup(2))
for path in sys.argv[1:]:
    try:
        print(flopwise.count(path).macs)
    except flopwise.Error as error:
        print(error)
"""
    lines = run_python(program, *tmp_path.iterdir()).splitlines()
    assert len(lines) == len(places)
    assert any("the HDF5 library" in line for line in lines)


def test_importing_and_counting_a_file_load_no_framework():
    program = """
import sys
before = set(sys.modules)
from flopwise import *
str(count("resnet18")), try_count("resnet18")
import ssl
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert run_python(program) == "{'flopwise'}\n"


def test_the_version_is_that_of_the_headers():
    header = (ROOT / "include/flopwise/core/version.hpp").read_text()
    assert flopwise.__version__ == ".".join(re.findall(r"#define FLOPWISE_VERSION_[A-Z]+ (\d+)", header))


def test_an_arena_has_a_size_and_offsets(small):
    # Rows of 32, 64 and 16 bytes. The first and the last are never alive together.
    report = flopwise.count(small, arena="tflite-micro")
    assert (report.arena_bytes, report.memory_bytes) == (64 + 32, 64 + 32 + 4 * SMALL_MACS)
    assert [(row["offset"], row["bytes"]) for row in report.rows("arena")] == [(64, 32), (0, 64), (64, 16)]
    assert flopwise.count(small).arena_bytes is None
    with pytest.raises(flopwise.OverBudget):
        flopwise.count(small, arena="best", max_arena=95)
