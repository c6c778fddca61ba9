"""Adds to an unpacked, repaired wheel the licences of all that others wrote in it. The argument is its folder."""

import hashlib
import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

# These are compiled into the module and the command, so auditwheel cannot see them.
HEADER_PACKAGES = ["libcli11-dev", "libeigen3-dev", "libflatbuffers-dev", "libprotozero-dev", "nlohmann-json3-dev"]
# The binding library holds a copy of this hash table, without its licence file.
ROBIN_MAP = "nanobind/ext/robin_map/include/tsl/robin_map.h"

PREFACE = """\
This wheel holds code from the packages below. Each has its licence in the folder of its name.
Where a licence names a file in /usr/share/common-licenses, that file is in common-licenses/ here.
The source of a Debian or Ubuntu package is fetched by `apt-get source SOURCE=VERSION`.

"""


def packages_of(libraries: list[Path]) -> set[str]:
    """The system's packages that the libraries came from. auditwheel puts the start of a file's hash into its name."""
    patterns = ["*/" + re.sub(r"-[0-9a-f]{8}\.", ".", library.name, count=1) for library in libraries]
    owned = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True, check=False).stdout
    owners = {
        hashlib.sha256(Path(path).read_bytes()).hexdigest()[:8]: package
        for package, path in re.findall(r"^([^:\s]+)\S* (/.+)$", owned, re.MULTILINE)
    }
    packages = set()
    for library in libraries:
        package = next((package for digest, package in owners.items() if f"-{digest}." in library.name), None)
        if package is None:
            sys.exit(f"{library.name} is from no package of the system, so its licence is unknown.")
        packages.add(package)
    return packages


def copy_system_licence(package: str, licences: Path) -> str:
    """Returns the package's line in the index."""
    notice = Path("/usr/share/doc") / package / "copyright"
    if not notice.exists():
        sys.exit(f"There is no {notice}. Install {package} with its documentation.")
    (licences / package).mkdir()
    shutil.copy(notice, licences / package)
    for name in re.findall(r"/usr/share/common-licenses/([\w.+-]*\w)", notice.read_text(errors="replace")):
        if (text := Path("/usr/share/common-licenses") / name).exists():
            shutil.copy(text, licences / "common-licenses")
    query = ["dpkg-query", "--show", "--showformat=${source:Package}=${source:Version}\n", package]
    return f"{package}: {subprocess.check_output(query, text=True).split()[0]}\n"


def copy_nanobind_licences(licences: Path) -> str:
    nanobind = importlib.metadata.distribution("nanobind")
    (licences / "nanobind").mkdir()
    licence = next(file for file in nanobind.files or [] if file.name == "LICENSE")
    (licences / "nanobind" / "LICENSE").write_text(licence.read_text())
    opening_comment = Path(str(nanobind.locate_file(ROBIN_MAP))).read_text().partition("#ifndef")[0]
    (licences / "nanobind" / "LICENSE.robin_map").write_text(opening_comment)
    return f"nanobind: {nanobind.version}, from PyPI\n"


def main(wheel: Path) -> None:
    (info,) = wheel.glob("*.dist-info")
    licences = info / "licenses" / "third-party"
    (licences / "common-licenses").mkdir(parents=True)
    packages = sorted({*HEADER_PACKAGES, *packages_of(list(wheel.glob("*.libs/*")))})
    lines = [copy_system_licence(package, licences) for package in packages]
    (licences / "README.txt").write_text(PREFACE + "".join(lines) + copy_nanobind_licences(licences))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
