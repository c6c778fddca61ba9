#include <flopwise/import/tensorflow.hpp>
#include <iostream>

int main() {
  const auto graph = flopwise::try_import_tensorflow("model.pb", {.batch = 3, .outputs = {"Identity"}});
  if (!graph) {
    std::cerr << graph.error().message() << '\n';
    return 1;
  }
  std::cout << graph->total().macs << " MACs\n";
}
