// Published models on several devices. The split follows data flow, so the names of layers are an independent check.
#include <flopwise/model/tensor_parallel.hpp>
#include <optional>
#include <set>

#include "hub/configs.hpp"
#include "support/paths.hpp"

namespace configs::parallel {

const std::filesystem::path published = support::reference_dir / "language_models";

Graph one_of(Dim devices, const std::string& file) {
  return tensor_parallel(import_hub(published / file, step_of({{1, 1}}, 99)), devices);
}

// Whether the node is an attention, a scan or experts whose heads or hidden units two devices cannot share.
bool is_odd(const Graph& graph, const Node& node) {
  const auto odd = [](Dim count) { return count % 2 == 1; };
  const std::vector<TensorSpec<>> in = graph.specs(node.inputs);
  if (const auto* op = node.as<Attention<>>()) {
    const auto sizes = op->sizes(Specs<Dim>(in));
    return odd(sizes.heads) || (sizes.kv_heads > 1 && odd(sizes.kv_heads));
  }
  if (const auto* op = node.as<SelectiveScan<>>()) return odd(op->sizes(in[0].shape).heads);
  if (const auto* op = node.as<Experts<>>()) return odd(op->hidden);
  return false;
}

// The projections that make the one key/value head or group of a mixer, which both devices need. Nothing for other ops.
std::optional<std::set<std::string>> single_heads(const Graph& graph, const Node& node) {
  const std::vector<TensorSpec<>> in = graph.specs(node.inputs);
  const auto if_one = [](Dim count, const std::set<std::string>& names) {
    return count == 1 ? names : std::set<std::string>{};
  };
  if (const auto* op = node.as<Attention<>>()) return if_one(op->sizes(Specs<Dim>(in)).kv_heads, {"key", "value"});
  if (const auto* op = node.as<LinearAttention<>>()) return if_one(op->heads, {"query", "key"});
  if (const auto* op = node.as<SelectiveScan<>>())
    return if_one(op->options.heads ? Dim(op->options.groups) : 0, {"b", "c"});
  return std::nullopt;
}

void expect_halved_by_name(const Graph& whole, const Graph& half) {
  const std::set<std::string> copied{"router",       "share",      "narrow",    "widen",  "latent",
                                     "query_latent", "rotary_key", "transform", "pooler", "embedding"};
  std::set<std::string> single;
  for (NodeId id = whole.nodes().size(); id-- > 0;) {
    const Node& node = whole.nodes()[id];
    const Node& part = half.nodes().at(id);
    const std::string& scope = whole.scopes()[node.scope].name;
    const auto of_mixer = single_heads(whole, node);
    single = of_mixer.value_or(single);
    const bool projects = node.as<Linear<>>() != nullptr && scope != "head";
    if (!projects && !of_mixer && node.as<Experts<>>() == nullptr) continue;
    const bool is_whole = projects && (copied.contains(scope) || single.contains(scope));
    EXPECT_EQ(part.cost.macs * (is_whole ? 1 : 2), node.cost.macs) << node.name;
  }
}

void check_two_devices(const Graph& whole) {
  if (std::ranges::any_of(whole.nodes(), [&](const Node& node) { return is_odd(whole, node); })) {
    EXPECT_THAT([&] { static_cast<void>(tensor_parallel(whole, 2)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("cannot be split evenly over 2 devices")));
  } else {
    expect_halved_by_name(whole, tensor_parallel(whole, 2));
  }
}

TEST(ParallelConfigs, EveryTypeAndHeadSplitsTheUsualLayers) {
  for (const Json& row : small_models()) {
    SCOPED_TRACE(row.dump());
    check_two_devices(traced(row["config"], step_of(row["inputs"], row["cached"])));
  }
}

TEST(ParallelConfigs, SoDoesEveryPublishedModel) {
  SKIP_WITHOUT_REFERENCE();
  for (const Json& model : Json::parse(std::ifstream(published / "expected.json"))) {
    const std::string file = model["file"];
    SCOPED_TRACE(file);
    check_two_devices(import_hub(published / file));
  }
}

TEST(ParallelConfigs, AnEncoderThatDoesNotRunIsSplitToo) {
  SKIP_WITHOUT_REFERENCE();
  for (const char* file : {"t5_small.json", "flan_t5_small.json", "bart_large_cnn.json", "whisper_tiny.json"}) {
    const Graph decoding = import_hub(published / file, {.dims = {{"cached", 5}}});
    EXPECT_EQ(tensor_parallel(decoding, 2).total().params,
              tensor_parallel(import_hub(published / file), 2).total().params)
        << file;
  }
}

TEST(ParallelConfigs, DeepSeekKeepsItsLatents) {
  SKIP_WITHOUT_REFERENCE();
  const Graph graph = one_of(8, "deepseek_v3.json");
  const Dim width = 7168, heads = 128 / 8;
  const Dim copied = width * (1536 + 512 + 64) + 1536 + 512 + 2 * width;
  const Dim attention = heads * (1536 * (128 + 64) + 512 * (128 + 128) + 128 * width);
  const Dim mixture = 256 * width + (256 + 1) * 3 * width * (2048 / 8);
  EXPECT_EQ(graph.total().params,
            61 * (copied + attention) + 3 * 3 * width * (18432 / 8) + 58 * mixture + 2 * width * (129280 / 8) + width);
  EXPECT_EQ(cache_elements(graph), 61 * 100 * (512 + 64));
  EXPECT_EQ(graph.statistic("all_reduces"), 1 + 2 * 61);
}

TEST(ParallelConfigs, GptOssCopiesKeyHeadsAndTheExpertsLastBiases) {
  SKIP_WITHOUT_REFERENCE();
  const Graph graph = one_of(16, "gpt_oss_20b.json");
  const Dim width = 2880, heads = 64 / 16, hidden = 2880 / 16;
  const Dim attention = (width + 1) * 64 * (heads + 2) + (heads * 64 + 1) * width + heads;
  const Dim mixture = 32 * (width + 1) + 32 * (3 * width * hidden + 2 * hidden + width);
  EXPECT_EQ(graph.total().params, 24 * (attention + mixture + 2 * width) + 2 * width * (201088 / 16) + width);
  EXPECT_EQ(cache_elements(graph), 24 * 100 * 2 * 64);
}

TEST(ParallelConfigs, StatesFollowTheirHeads) {
  SKIP_WITHOUT_REFERENCE();
  // 16 heads of 64 channels and one group, with three frames before each convolution.
  EXPECT_EQ(cache_elements(one_of(8, "mamba2_7b.json")), 64 * (16 * 64 * 128 + 3 * (16 * 64 + 2 * 128)));
  // Every fourth layer attends, with one of its two key/value heads. The others have 2 key and 4 value heads.
  EXPECT_EQ(cache_elements(one_of(8, "qwen3_next_80b.json")),
            12 * 100 * 2 * 256 + 36 * (4 * 128 * 128 + 3 * (2 + 2 + 4) * 128));
}

TEST(ParallelConfigs, StoredBytesShrinkWithTheirWeights) {
  SKIP_WITHOUT_REFERENCE();
  const Count whole = one_of(1, "llama_3_1_8b.gguf").total().weight_bytes;
  const Dim copied = (65 * 4096 + 64) * 4;  // The norms and the rotary frequencies, in float32.
  EXPECT_EQ(one_of(8, "llama_3_1_8b.gguf").total().weight_bytes, (whole - copied) / 8 + copied);
}

}  // namespace configs::parallel
