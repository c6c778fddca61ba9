#!/usr/bin/env bash
# build.sh FOLDER [FLAGS OF python -m build]
#
# Writes an sdist into FOLDER, and a manylinux wheel that is built from that sdist. The wheel has copies of the
# libraries that it needs, with their licences. It serves the minor version of FLOPWISE_PYTHON (default: python3), on
# systems whose glibc is as new as its name says. The licences come from dpkg, so this needs Debian or Ubuntu.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
python=${FLOPWISE_PYTHON:-python3}

die() {
  echo "build.sh: $*" >&2
  exit 2
}
[[ ${1:--} != -* ]] || die "name the folder to write to first, such as dist"
command -v dpkg-query >/dev/null || die "this needs Debian or Ubuntu. Elsewhere, run: pip wheel $root"

# The environment is made anew when its requirements change, or if an installation was cut short.
tools=$root/build/wheel-tools/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
if ! cmp -s "$here/requirements.txt" "$tools/requirements.txt"; then
  "$python" -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$here/requirements.txt"
  cp "$here/requirements.txt" "$tools"
fi
PATH=$tools/bin:$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The build folder lies as deep in the sources as those of the presets, so that ccache serves what they compiled.
python -m build --no-isolation --outdir "$scratch/built" -Cbuild-dir=build/wheel "${@:2}" "$root"
auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/built/*.whl
wheel unpack --dest "$scratch/unpacked" "$scratch"/repaired/*.whl
python "$here/add_licenses.py" "$scratch"/unpacked/*
cp "$here/launcher.py" "$scratch"/unpacked/*/*.data/scripts/flopwise
mkdir -p "$1"
wheel pack --dest-dir "$1" "$scratch"/unpacked/*
cp "$scratch"/built/*.tar.gz "$1"
