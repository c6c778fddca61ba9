"""Runs the generator of the C++ reference on a small header."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GENERATOR = Path(__file__).parents[2] / "docs/generate/cpp.py"
HEADER = """#pragma once
namespace flopwise {
namespace detail {
/// A secret.
struct Hidden {};
}  // namespace detail

/// Options of `Blur`.
struct BlurOptions {
  int radius = 1'000;  ///< In pixels.
  char closer = '}';
};

/// Blurs a * b.
template <class D = Dim>
struct Blur {
  static constexpr const char* name = "Blur";

  FLOPWISE_INLINE constexpr explicit Blur(BlurOptions chosen = {}) : options{chosen} {}
  template <class Rest>
  constexpr Blur(int, Rest) : Blur(detail::refuse_input_size()) {}

  template <class N>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.adds = "}";  // }
  }

 private:
  BlurOptions options;
};

/// Sharpens.
template <class T>
requires requires(T image) { image.size(); }
[[nodiscard]] inline int sharpen(T image, double amount = 0.5) { return 0; }

}  // namespace flopwise
"""


class Generator(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.header = self.root / "include/flopwise/ops/pooling.hpp"
        self.header.parent.mkdir(parents=True)
        self.header.write_text(HEADER)
        self.assertEqual(self.generate(), (0, ""))

    def generate(self, *flags: str) -> tuple[int, str]:
        command = [sys.executable, "-B", str(GENERATOR), "--root", str(self.root), *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr

    def test_shows_the_interface_and_nothing_else(self) -> None:
        page = (self.root / "docs/reference/cpp/ops-spatial.md").read_text()
        for wanted in (
            "### `Blur`\n\nBlurs a \\* b.\n",
            "#include <flopwise/ops/pooling.hpp>",
            "template <class D = Dim>\nstruct Blur {\n  constexpr explicit Blur(BlurOptions chosen = {});\n};",
            "Options of [`Blur`](#blur).",
            "  int radius = 1'000;  // In pixels.\n  char closer = '}';\n};",
            " int sharpen(T image, double amount = 0.5);",
        ):
            self.assertIn(wanted, page)
        self.assertNotIn("Hidden", page)
        self.assertLess(page.index("### `Blur`"), page.index("### `BlurOptions`"))

    def test_check_finds_a_stale_page_and_leaves_it(self) -> None:
        self.assertEqual(self.generate("--check"), (0, ""))
        self.header.write_text(HEADER.replace("amount = 0.5", "amount = 0.25"))
        for _ in range(2):
            status, message = self.generate("--check")
            self.assertEqual(status, 1)
            self.assertIn("ops-spatial.md is out of date", message)

    def test_check_finds_a_name_without_a_comment(self) -> None:
        self.header.write_text(HEADER.replace("/// Sharpens.", "// Sharpens."))
        self.generate()
        self.assertEqual(
            self.generate("--check"), (1, "include/flopwise/ops/pooling.hpp: sharpen has no /// comment\n")
        )


if __name__ == "__main__":
    unittest.main()
