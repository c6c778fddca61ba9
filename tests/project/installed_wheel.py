"""Checks the installed wheel, in the way that the argument names. wheel.sh runs it, in a folder with three models."""

import importlib
import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.prefix, "bin", "flopwise")
# What manylinux lets a wheel expect of the system.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|z|gcc_s))\.so.*")


def check_models() -> None:
    """The last two need HDF5 and libzip."""
    import flopwise

    for model in ("gru_frozen.pb", "tiny.h5", "tiny.keras"):
        printed = subprocess.check_output([COMMAND, model, "--statistics", "macs"], text=True)
        macs = flopwise.count(model).macs
        assert macs > 0 and printed == f"macs={macs}\n", model


def alone() -> None:
    import flopwise

    package = Path(flopwise.__file__).parent
    assert package.is_relative_to(sys.prefix), package
    wheel = importlib.metadata.distribution("flopwise")
    assert wheel.version == flopwise.__version__ == os.environ["VERSION"]
    assert not wheel.requires
    assert all((package / name).exists() for name in ("py.typed", "_core.pyi"))

    bundled = package.with_suffix(".libs").resolve()
    (module,) = package.glob("_core.*.so")
    for binary in (module, package.with_suffix(".scripts") / "flopwise"):
        listing = subprocess.check_output(["ldd", binary], text=True)
        needed = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (\S+)", listing)}
        outside = [name for name, path in needed.items() if path.parent != bundled]
        assert len(outside) < len(needed) and all(map(SYSTEM_LIBRARY.fullmatch, outside)), listing

    licences = [str(file) for file in wheel.files or [] if "licenses/third-party" in str(file)]
    for name in ("hdf5", "libzip", "eigen", "protozero", "nlohmann", "flatbuffers", "cli11", "nanobind", "Apache-2.0"):
        assert any(name in licence for licence in licences), name
    check_models()


def import_frameworks() -> None:
    for name in ("h5py", "torch", "tensorflow"):
        if importlib.util.find_spec(name):
            importlib.import_module(name)
        else:
            print(f"Skipped: {name} is not installed")


def use_frameworks() -> None:
    import flopwise

    check_models()
    if h5py := sys.modules.get("h5py"):
        with h5py.File("tiny.h5") as file:
            assert "model_config" in file.attrs
    if torch := sys.modules.get("torch"):
        assert flopwise.count(torch.nn.Linear(8, 4), torch.zeros(3, 8)).macs == 3 * 8 * 4
    if tf := sys.modules.get("tensorflow"):
        assert flopwise.count(tf.matmul, tf.zeros((3, 8)), tf.zeros((8, 4))).macs == 3 * 8 * 4


STEPS = {
    "alone": [alone],
    "before_frameworks": [check_models, import_frameworks, use_frameworks],
    "after_frameworks": [import_frameworks, use_frameworks],
}
for step in STEPS[sys.argv[1]]:
    step()
