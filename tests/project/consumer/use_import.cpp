#include <flopwise/import.hpp>

#include <string_view>

// Calling import_model() links every reader, and so every library that the component must bring along.
int main() {
  try {
    static_cast<void>(flopwise::import_model("absent.onnx", {}));
  } catch (const flopwise::Error& error) {
    return std::string_view(error.what()).find("absent.onnx") != std::string_view::npos ? 0 : 1;
  }
  return 1;
}
