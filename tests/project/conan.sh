#!/usr/bin/env bash
# `conan create` makes and tests the package, without a remote. The system's libraries stand in for ConanCenter's.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"
python_environment conan conan==2.36.0
export CONAN_HOME=$scratch/conan PATH=$PATH:$prefix/bin
# The test package builds inside its own folder, so it is copied.
cp -r "$root/packaging/conan/test_package" .

create() {
  conan create "$root/packaging/conan" --no-remote --test-folder "$scratch/test_package" -s build_type=Debug "$@" 2>&1
}

conan profile detect
create | tee output
grep -qx "flopwise $VERSION" output || fail "the test package did not run"

# stand_in NAME VERSION [PKG-CONFIG NAME]
stand_in() { PKG_CONFIG_NAME=${3:-} conan create "$here/conan_stand_in.py" --no-remote --name "$1" --version "$2"; }
skip_without pkg-config
stand_in eigen 3.4.0 eigen3
stand_in protozero 1.7.1
stand_in nlohmann_json 3.11.2
stand_in flatbuffers 2.0.8
stand_in libzip 1.7.3 libzip
stand_in hdf5 1.10.8 hdf5
create -o'flopwise/*:with_'{eigen,libzip,hdf5}=True | tee output
grep -q "declared 'flopwise::eigen'" output || fail "the package lacks flopwise::eigen"
for reader in '.keras archive' 'HDF5 file'; do
  grep -q "the $reader is truncated or damaged" output || fail "the package cannot read a $reader"
done
