"""Writes the folder that stands for a release in these tests.

    freeze.py CHECKOUT COMMAND FOLDER FLAGS

CHECKOUT is the release's source tree, and COMMAND the flopwise command built from it. FLAGS are as for names.py.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# A real calibration leaves many rates at zero. Here each has a value of its own, so that a mix-up of two shows.
DEVICE_WRITER = """
#include <flopwise/import/device.hpp>
int main() {
  using enum flopwise::DeviceMethod;
  for (const auto method : {roofline, kernels, timings}) {
    flopwise::Device device{"A released device", {110e9, 12e9}, method, {16, 3}};
    for (std::size_t i = 0; i < flopwise::detail::device_file::rate_names(method).size(); ++i)
      device.rates.push_back(static_cast<double>(100 + i) / 1e13);
    save_device(device, std::string(to_string(method)) + ".json");
  }
}
"""


def copy_programs(checkout: Path, folder: Path) -> None:
    shutil.copytree(checkout / "examples", folder / "examples", ignore=shutil.ignore_patterns("CMakeLists.txt"))
    (folder / "manual").mkdir()
    for page in [*checkout.glob("*.md"), *checkout.glob("docs/**/*.md")]:
        for number, block in enumerate(page.read_text().split("```cpp\n")[1:], start=1):
            code, rest = block.split("\n```", 1)
            program = folder / "manual" / f"{page.stem.lower()}_{number}.cpp"
            program.write_text(code + "\n")
            if output := re.search(r"<!-- output -->.*?```text\n(.*?)```", rest, re.DOTALL):
                program.with_suffix(".txt").write_text(output[1])
    (folder / ".clang-format").write_text("DisableFormat: true\nSortIncludes: Never\n")


def write_devices(checkout: Path, folder: Path) -> None:
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        writer = Path(scratch, "writer")
        compile_it = ["c++", "-std=c++20", f"-I{checkout}/include", "-xc++", "-", "-o", str(writer)]
        subprocess.run(compile_it, input=DEVICE_WRITER, text=True, check=True)
        subprocess.run([writer], cwd=folder, check=True)


def main(checkout: str, command: str, folder: str, flags: str) -> None:
    copy_programs(Path(checkout), Path(folder))
    write_devices(Path(checkout), Path(folder, "devices"))
    subprocess.run(["bash", HERE / "devices.sh", "record", command, folder], check=True)
    names = [sys.executable, str(HERE / "names.py"), "record", f"{checkout}/include", f"{folder}/names.txt", flags]
    subprocess.run(names, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
