// What a user adds to the library must work although the library was compiled without it.
#include <filesystem>
#include <flopwise/eigen.hpp>
#include <flopwise/export.hpp>
#include <flopwise/import.hpp>
#include <flopwise/report.hpp>
#include <stdexcept>

using namespace flopwise;

Device (*header_only_parser())(std::string_view);

namespace {

struct Cube {
  static constexpr const char* name = "Cube";

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>&, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D>) const {
    work.multiplies = N(in[0].elements()) * N(2);
  }
};

template <class S>
void kernel(const Cube&, KernelCall<S>& call) {
  const auto x = call.input().array();
  call.output(call.input().shape()).array() = x * x * x;
}

Reading convention_rule(const Cube&, Convention, const Graph&, const Node&) { return {7}; }

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

bool refuses(Graph (*importer)(const std::filesystem::path&, const ImportOptions&), const char* file) {
  try {
    importer(file, {});
  } catch (const Error&) {
    return true;
  }
  return false;
}

}  // namespace

void check_compiled(const char* classifier_file) {
  const OnnxMappings mappings{{"Relu", [](OnnxNode& node) { node.output(node.apply(Cube{}, {node.input(0)})); }}};
  const Graph imported = import_onnx(classifier_file, {.batch = 1}, mappings);
  require(to_string(report(imported)).find("Cube") != std::string::npos, "an ONNX mapping of one's own");
  require(validate<Cube>(imported).ok(), "a kernel of one's own, among the library's");
  require(import_model(classifier_file, {.batch = 1}).total().macs == imported.total().macs, "import_model");
  require(refuses(import_tensorflow, classifier_file), "an error from the library's TensorFlow importer");
  require(refuses(import_keras, classifier_file), "an error from the library's Keras importer");

  require(export_onnx_bytes(import_onnx(classifier_file, {.batch = 1})).summary.outputs.size() == 1, "an export");

  const Graph cube = trace(Cube{}, Shape{2});
  require(!report(cube, {.convention = Convention::fvcore}).complete(), "an op whose rules are not named");
  require(report<Cube>(cube, {.convention = Convention::fvcore}).totals().find("flops") == 7, "a rule of one's own");

  Executor<long double> executor(trace(Sequential{ReLU{}, Cube{}}, Shape{2}), {}, OpList<Cube>{});
  const auto cubes = executor.run({NdArray<long double>(Shape<>(2), {-1, 2})}).at(0);
  require(cubes[0] == 0 && cubes[1] == 8, "a scalar of one's own");

  require(header_only_parser() == &parse_device, "a function is the same in both kinds of file");
  require(header_only_parser()(device_json({"chip", {4, 2}})).roofline == Roofline{4, 2}, "a device file");
}
