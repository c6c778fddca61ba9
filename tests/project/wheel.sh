#!/usr/bin/env bash
# wheel.sh PYTHON [FLAGS OF python -m build]: makes the sdist and the repaired wheel, and installs the wheel into a new
# environment, which then counts models. With FLOPWISE_DIST, the two files are taken from that folder.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

"$1" -c 'import ensurepip' 2>/dev/null || skip_without python3-venv
skip_without dpkg-query
unset PYTHONPATH
dist=${FLOPWISE_DIST:-dist}
[[ -n ${FLOPWISE_DIST:-} ]] || FLOPWISE_PYTHON=$1 "$root/packaging/python/build.sh" "$dist" "${@:2}"

tar -tzf "$dist/flopwise-$VERSION.tar.gz" >listing
if grep -E '/(tests|docs|bench|build)/' listing; then fail "the sdist holds more than a build needs"; fi

# The environment sees the interpreter's frameworks, if it has any.
"$1" -m venv --system-site-packages --without-pip env
export PIP_ROOT_USER_ACTION=ignore
install=(install --quiet --disable-pip-version-check --no-index --no-compile "$dist/flopwise-$VERSION"-*manylinux*.whl)
"$1" -m pip --python env/bin/python "${install[@]}"

[[ $(env/bin/flopwise --version) == "flopwise $VERSION" ]] || fail "the command is not installed"

# As after `pip install --user`, the package is not in the interpreter's own folder.
"$1" -m pip "${install[@]}" --target elsewhere
[[ $(PYTHONPATH=elsewhere elsewhere/bin/flopwise --version) == "flopwise $VERSION" ]] || fail "the command is lost"

cp "$root"/tests/{tensorflow/fixtures/gru_frozen.pb,keras/fixtures/tiny.{h5,keras}} .
env/bin/python "$here/installed_wheel.py" alone
env/bin/python "$here/installed_wheel.py" before_frameworks
env/bin/python "$here/installed_wheel.py" after_frameworks
