"""Adds to an unpacked, repaired wheel the licences of all that others wrote in it. The argument is its folder."""

import importlib.metadata
import json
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


def bundled_packages(wheel: Path, info: Path) -> list[str]:
    """The system's packages from which auditwheel copied libraries, as its bill of materials names them."""
    libraries = list(wheel.glob("*.libs/*"))
    bill = info / "sboms" / "auditwheel.cdx.json"
    components = json.loads(bill.read_text())["components"] if bill.exists() else []
    packages = [component["name"] for component in components if component["purl"].startswith("pkg:deb/")]
    if len(packages) != len(libraries):
        names = " ".join(sorted(library.name for library in libraries))
        sys.exit(f"Some of these libraries are from no package of the system, so their licence is unknown: {names}")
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
    packages = sorted({*HEADER_PACKAGES, *bundled_packages(wheel, info)})
    lines = [copy_system_licence(package, licences) for package in packages]
    (licences / "README.txt").write_text(PREFACE + "".join(lines) + copy_nanobind_licences(licences))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
