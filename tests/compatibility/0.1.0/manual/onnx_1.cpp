#include <flopwise/import/onnx.hpp>
#include <iostream>

using namespace flopwise;

int main() {
  const OnnxMappings mappings{{"Relu", [](OnnxNode& node) { node.output(node.apply(GELU{}, {node.input(0)})); }}};
  const Graph graph = import_onnx("model.onnx", {.batch = 1}, mappings);
  std::cout << graph.total("features/relu").transcendentals << '\n';
}
