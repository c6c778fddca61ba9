#!/usr/bin/env bash
# pip_install.sh PYTHON [PIP FLAGS]: pip installs the checkout into a new environment, which then counts models.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

"$1" -c 'import ensurepip' 2>/dev/null || skip_without python3-venv
unset PYTHONPATH
# The environment sees the interpreter's frameworks, if it has any.
"$1" -m venv --system-site-packages env
env/bin/pip install --quiet --disable-pip-version-check "${@:2}" "$root"

[[ $(env/bin/flopwise --version) == "flopwise $VERSION" ]] || fail "the command is not installed"
cp "$root/tests/tensorflow/fixtures/gru_frozen.pb" model.pb
env/bin/python - "$(env/bin/flopwise model.pb --statistics macs)" <<'END'
import importlib.metadata, importlib.util, os, pathlib, sys
import flopwise

assert flopwise.__file__.startswith(sys.prefix), flopwise.__file__
assert importlib.metadata.version("flopwise") == flopwise.__version__ == os.environ["VERSION"]
assert not importlib.metadata.requires("flopwise")
assert all(pathlib.Path(flopwise.__file__).with_name(name).exists() for name in ("py.typed", "_core.pyi"))
assert f"macs={flopwise.count('model.pb').macs}" == sys.argv[1]

# Each framework is imported after flopwise, whose libraries must not stand in its way.
if importlib.util.find_spec("torch"):
    import torch

    assert flopwise.count(torch.nn.Linear(8, 4), torch.zeros(3, 8)).macs == 3 * 8 * 4
if importlib.util.find_spec("tensorflow"):
    import tensorflow as tf

    assert flopwise.count(tf.matmul, tf.zeros((3, 8)), tf.zeros((8, 4))).macs == 3 * 8 * 4
END
