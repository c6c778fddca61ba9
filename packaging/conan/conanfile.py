"""The headers of flopwise as a Conan 2 package: conan create packaging/conan

By default it needs no other package, and gives flopwise::flopwise. Each option adds what its component needs.
"""

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.tools.files import copy, save
from conan.tools.layout import basic_layout

required_conan_version = ">=2.0"

REQUIREMENTS = {
    "with_eigen": ["eigen/[>=3.4 <6]"],
    "with_import": ["protozero/[>=1.7 <2]", "nlohmann_json/[>=3.11 <4]", "flatbuffers/[>=2]"],
    "with_libzip": ["libzip/[>=1.7 <2]"],
    "with_hdf5": ["hdf5/[>=1.10 <2]"],
}
IMPORT_OPTIONS = ["with_import", "with_libzip", "with_hdf5"]
STANDARD_MODULE = "share/flopwise/standard.cmake"


class Flopwise(ConanFile):
    name = "flopwise"
    description = "Exact FLOP, parameter and memory counts of neural networks, in header-only C++20"
    license = "MIT"
    topics = ("neural-networks", "flops", "onnx", "header-only")
    package_type = "header-library"
    settings = ("os", "arch", "compiler", "build_type")
    no_copy_source = True
    options: ClassVar[Any] = {option: [True, False] for option in REQUIREMENTS}
    default_options = dict.fromkeys(REQUIREMENTS, False)
    options_description: ClassVar = {
        "with_eigen": "flopwise::eigen: kernels, validation and timing",
        "with_import": "flopwise::import: reading model files, and export to ONNX",
        "with_libzip": "flopwise::import, which then also reads .keras and .pt2 archives",
        "with_hdf5": "flopwise::import, which then also reads Keras .h5 files",
    }

    def _checkout(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def _requirements(self, option: str) -> list[str]:
        causes = IMPORT_OPTIONS if option == "with_import" else [option]
        return REQUIREMENTS[option] if any(self.options.get_safe(cause) for cause in causes) else []

    def _targets(self, *options: str) -> list[str]:
        names = [reference.partition("/")[0] for option in options for reference in self._requirements(option)]
        return [f"{name}::{name}" for name in names]

    def set_version(self) -> None:
        header = (self._checkout() / "include/flopwise/core/version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define FLOPWISE_VERSION_[A-Z]+ (\d+)", header))

    def export_sources(self) -> None:
        for pattern in ("LICENSE", "include/*"):
            copy(self, pattern, self._checkout(), self.export_sources_folder, excludes=["build*", ".*"])

    def layout(self) -> None:
        basic_layout(self)

    def requirements(self) -> None:
        for option in REQUIREMENTS:
            for reference in self._requirements(option):
                self.requires(reference)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        package = Path(self.package_folder)
        copy(self, "LICENSE", self.source_folder, package / "licenses")
        copy(self, "include/*", self.source_folder, package)
        # Conan has no way to pass on a language standard, and its default profiles name one older than C++20.
        save(self, package / STANDARD_MODULE, "target_compile_features(flopwise::flopwise INTERFACE cxx_std_20)\n")

    def package_info(self) -> None:
        components = self.cpp_info.components
        # The name flopwise::flopwise is the core's, as in the CMake package, and not that of all components together.
        self.cpp_info.set_property("cmake_target_name", "flopwise::all")
        self.cpp_info.set_property("cmake_build_modules", [STANDARD_MODULE])
        components["core"].set_property("cmake_target_name", "flopwise::flopwise")
        if eigen := self._targets("with_eigen"):
            components["eigen"].requires = ["core", *eigen]
        if readers := self._targets(*IMPORT_OPTIONS):
            components["import"].requires = ["core", *readers]
            optional = [name for name in ("libzip", "hdf5") if self._targets(f"with_{name}")]
            components["import"].defines = [f"FLOPWISE_HAVE_{name.upper()}" for name in optional]
        for component in components.values():
            component.bindirs, component.libdirs = [], []
