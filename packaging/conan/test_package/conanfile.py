"""Builds and runs a program that uses each component that the package has."""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, cmake_layout


class FlopwiseTest(ConanFile):
    settings = ("os", "arch", "compiler", "build_type")
    generators = ("CMakeDeps", "CMakeToolchain")

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        components = [name for name in self.dependencies["flopwise"].cpp_info.components if name != "core"]
        cmake = CMake(self)
        cmake.configure({"COMPONENTS": ";".join(components)})
        cmake.build()

    def test(self) -> None:
        if can_run(self):
            self.run(str(Path(self.cpp.build.bindir, "use_flopwise").absolute()), env="conanrun")
