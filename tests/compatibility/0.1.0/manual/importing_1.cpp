#include <flopwise/import.hpp>
#include <iostream>

int main() {
  const auto graph = flopwise::try_import_model("model.onnx", {.batch = 8});
  if (!graph) {
    std::cerr << graph.error().message() << '\n';
    return 1;
  }
  std::cout << graph->total().macs << " MACs, " << graph->uncounted().size() << " nodes uncounted\n";
}
