// Random uses of every op, through ONNX and back, and in onnxruntime.
#include <regex>
#include <set>

#include "kernels/cases/all.hpp"
#include "kernels/cases/running.hpp"
#include "trials.hpp"

namespace export_test::every_op {
namespace {

// Calls `visit(name, graph)` for so many uses of each case. Empty tensors are refused, and are drawn again.
template <class Visit>
void for_each_use(int usual_uses, Visit visit) {
  for (const op_cases::Case& entry : op_cases::all_cases().list) {
    // onnxruntime has faults in rare forms of these, which the file must avoid.
    const bool delicate = std::regex_search(std::string(entry.row.op), std::regex("^(Fold|Resize|MatMul|Quantize)"));
    const int uses = delicate ? 60 : usual_uses;
    op_cases::Draw draw(7);
    for (int accepted = 0, tries = 0; accepted < uses && tries < 100 * uses; ++tries) {
      const op_cases::Sample sample = entry.draw(draw);
      Graph graph;
      if (refusal_of([&] { graph = op_cases::graph_of(sample.op, sample.inputs); }) != "no error") continue;
      const auto is_empty = [](const GraphTensor& tensor) {
        return tensor.spec.elements() == 0 && tensor.role != Role::state;
      };
      if (std::ranges::any_of(graph.tensors(), is_empty)) continue;
      ++accepted;
      const std::string refusal = refusal_of([&] { export_onnx_bytes(graph); });
      if (refusal == "no error")
        visit(entry.row.op, graph);
      else
        EXPECT_THAT(refusal,
                    testing::ContainsRegex("cannot round to float4|ONNX cannot scatter with|holds only padding"))
            << entry.row.op;
    }
  }
}

// ONNX's Attention can skip only what a causal mask hides, and only if no query stands before the first key.
bool hides_pairs_by_a_mask(const Graph& graph) {
  const Node& node = graph.nodes()[0];
  const auto* op = node.as<Attention<>>();
  if (op == nullptr) return false;
  const AttentionSizes<Dim> s = op->sizes<Dim>(graph.specs(node.inputs));
  const AttentionOptions<>& o = op->options;
  const bool aligned = s.first_position >= 0 && (s.first_position == 0 || s.first_position == s.keys - s.queries);
  return o.window || o.chunk ||
         (o.causal != Causal::none && (!aligned || o.sink != AttentionSink::none || o.softcap > 0));
}

// ONNX does not say what is trained. A buffer that is only returned, or is updated, is read as a parameter.
bool hides_roles(const Node& node) {
  const auto* norm = node.as<BatchNorm>();
  return node.as<Buffer<>>() != nullptr || (norm != nullptr && norm->uses_batch_statistics());
}

TEST(ExportEveryOp, ImportsAgainToTheSameCounts) {
  std::set<std::string_view> names;
  for_each_use(3, [&](const std::string& name, const Graph& graph) {
    const std::string bytes = export_onnx_bytes(graph).bytes;
    const Graph again = import_onnx(std::as_bytes(std::span(bytes)));
    names.insert(graph.nodes()[0].op_name());
    if (hides_pairs_by_a_mask(graph))
      EXPECT_GE(again.total().macs, graph.total().macs);
    else if (hides_roles(graph.nodes()[0]))
      EXPECT_EQ(again.total().params + again.total().buffers, graph.total().params + graph.total().buffers) << name;
    else
      expect_same_counts(graph, again, name);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      EXPECT_EQ(again.tensor(again.outputs()[i].tensor).spec.shape, graph.tensor(graph.outputs()[i].tensor).spec.shape)
          << name;
  });
  EXPECT_THAT(names, testing::IsSupersetOf({"Conv3D", "Attention", "SelectiveScan", "STFT", "Quantize", "CumProd"}));
}

TEST(ExportEveryOp, GivesOurValuesInOnnxRuntime) {
  SKIP_WITHOUT_PEERS();
  Trials trials("export-ops");
  int open_batches = 0;
  for_each_use(8, [&](const std::string& name, const Graph& graph) {
    const Node& node = graph.nodes()[0];
    if (node.as<RandomFill>() != nullptr || node.as<TrainingDropout>() != nullptr) return;
    // onnxruntime has no kernel for these, though ONNX has the op.
    const auto* sampler = node.as<GridSample>();
    if (node.as<DeformConv<3>>() != nullptr ||
        (sampler != nullptr && sampler->mode == Interpolation::cubic && graph.tensor(node.inputs[0]).spec.rank() == 5))
      return;
    // These rightly mix the samples, so two runs are not one.
    const auto* norm = node.as<BatchNorm>();
    const bool mixes = (norm != nullptr && norm->uses_batch_statistics()) ||
                       ((node.as<CrossEntropy>() != nullptr || node.as<SquaredError>() != nullptr) &&
                        graph.tensor(node.outputs[0]).spec.rank() == 0);
    const std::string refusal = refusal_of([&] { export_onnx_bytes(graph, {.open_batch = true}); });
    EXPECT_THAT(refusal, testing::ContainsRegex("^no error$|the batch cannot be left open"));
    const bool open = !mixes && refusal == "no error";
    open_batches += open ? 1 : 0;
    // These take amounts or indices as real numbers.
    trials.whole_inputs = node.op_name() == "ShiftRight" || node.as<RoIAlign>() != nullptr;
    trials.add(name, graph, open);
  });
  EXPECT_GT(open_batches, 500);
  trials.expect_agreement();
}

}  // namespace
}  // namespace export_test::every_op
