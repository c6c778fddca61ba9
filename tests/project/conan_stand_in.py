"""A Conan package of any name that stands for a library of the system, with the flags of PKG_CONFIG_NAME, if any."""

import os
from pathlib import Path

from conan import ConanFile
from conan.tools.gnu import PkgConfig


class StandIn(ConanFile):
    package_type = "shared-library"

    def package(self) -> None:
        Path(self.package_folder, "name").write_text(os.environ["PKG_CONFIG_NAME"])

    def package_info(self) -> None:
        self.cpp_info.includedirs, self.cpp_info.libdirs = [], []
        if name := Path(self.package_folder, "name").read_text():
            PkgConfig(self, name).fill_cpp_info(self.cpp_info, is_system=True)
