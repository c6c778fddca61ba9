#!/usr/bin/env bash
# vcpkg installs the overlay port, without downloading, and a project uses it. Empty ports stand in for the features'
# dependencies, which is vcpkg's way to take a library from the system.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"
ports=$root/packaging/vcpkg

grep -qF "\"version\": \"$VERSION\"" "$ports/flopwise/vcpkg.json" || fail "vcpkg.json lacks the version $VERSION"

conda_environment vcpkg
export VCPKG_ROOT=$prefix/share/vcpkg VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_DISABLE_METRICS=1 VCPKG_BINARY_SOURCES=clear
for name in eigen3 flatbuffers hdf5 libzip nlohmann-json protozero; do
  mkdir -p "system/$name"
  echo "{\"name\": \"$name\", \"version\": \"1\"}" >"system/$name/vcpkg.json"
  echo 'set(VCPKG_POLICY_EMPTY_PACKAGE enabled)' >"system/$name/portfile.cmake"
done

mkdir downloads
"$prefix/bin/vcpkg" install 'flopwise[eigen,hdf5,libzip]' --triplet x64-linux --no-downloads --enforce-port-checks \
  --overlay-ports={"$ports",system} --downloads-root=downloads --x-buildtrees-root=buildtrees \
  --x-packages-root=packages --x-install-root=installed | tee output
grep -qF 'flopwise[core,eigen,hdf5,import,libzip]' output || fail "a reader does not bring the feature import"

installed=$scratch/installed/x64-linux
cmp "$root/LICENSE" "$installed/share/flopwise/copyright"
headers=$(PKG_CONFIG_PATH=$installed/share/pkgconfig pkg-config --variable includedir flopwise)
[[ $headers -ef $installed/include ]] || fail "pkg-config names $headers"

"$CMAKE" -S "$here/consumer" -B build "-DCMAKE_TOOLCHAIN_FILE=$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" \
  "-DVCPKG_INSTALLED_DIR=$scratch/installed" "-DVERSION=$VERSION" "-DCOMPONENTS=eigen;import"
"$CMAKE" --build build
[[ $(build/use_core) == "flopwise $VERSION" ]] || fail "wrong version"
