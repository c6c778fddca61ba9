#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "flopwise/model/block_types.hpp"
#include "flopwise/model/tensor_parallel.hpp"
#include "hub/files_support.hpp"
#include "support/paths.hpp"

namespace hub_files::gguf {

const fs::path converted = fs::path(FLOPWISE_TEST_DIR) / "converted";

// One Llama layer of width 256, with 512 hidden units and 100 tokens.
Gguf metadata(const std::string& name = "llama", std::uint64_t heads = 4) {
  Gguf file;
  file.set("general.architecture", name).set(name + ".block_count", 1).set(name + ".embedding_length", 256);
  return file.set(name + ".feed_forward_length", 512).set(name + ".attention.head_count", heads);
}
Gguf with_ends(Gguf file) {
  return file.tensor("token_embd.weight", {256, 100}, q6_k).tensor("output_norm.weight", {256}, f32);
}
Gguf with_layer(Gguf file) {
  file.tensor("blk.0.attn_v.weight", {256, 256}, q6_k).tensor("blk.0.attn_k.weight", {256, 256}, q8_0);
  file.tensor("blk.0.attn_output.weight", {256, 256}, f16).tensor("blk.0.attn_q.weight", {256, 256}, q4_k);
  file.tensor("blk.0.ffn_down.weight", {512, 256}, q6_k).tensor("blk.0.ffn_up.weight", {256, 512}, q4_k);
  file.tensor("blk.0.ffn_gate.weight", {256, 512}, q4_k);
  return file.tensor("blk.0.attn_norm.weight", {256}, f32).tensor("blk.0.ffn_norm.weight", {256}, f32);
}
Gguf llama() { return with_layer(with_ends(metadata())); }
constexpr Dim params = 100 * 256 + 4 * 256 * 256 + 3 * 256 * 512 + 3 * 256;
constexpr Dim bytes = (100 + 256 + 512) * 210 + (256 + 2 * 512) * 144 + 256 * 8 * 34 + 256 * 256 * 2 + 3 * 256 * 4;

TEST(Gguf, EachWeightHasItsStoredSize) {
  for (const std::uint64_t version : {2U, 3U}) {
    const Graph graph = import_hub_bytes(llama().header(version), one_token);
    EXPECT_EQ(graph.total().params, params);
    EXPECT_EQ(graph.total().weight_bytes, bytes);
    EXPECT_EQ(weight(graph, "block1/attention/query/Linear.weight").type_name(), "Q4_K");
    EXPECT_EQ(weight(graph, "block1/attention/key/Linear.weight").type_name(), "Q8_0");
    EXPECT_EQ(weight(graph, "block1/attention/output/Linear.weight").type_name(), "float16");
    EXPECT_EQ(graph.total("block1/attention/value").bytes_read, 256 * 210 + 256 * 2);
    // The lookup reads one row, and the token's 8 bytes.
    EXPECT_EQ(graph.total("embedding").bytes_read, 210 + 8);
    EXPECT_THAT(graph.notes(), Contains(HasSubstr("agree with the count")));
    EXPECT_THAT(graph.notes(), Contains(HasSubstr("ends before its weights")));
  }
}

TEST(Gguf, StoredSizesFollowASplitAndYieldToAType) {
  const Graph graph = import_hub_bytes(llama().header(), one_token);
  EXPECT_EQ(tensor_parallel(graph, 2).total("block1/mlp/down").weight_bytes, 512 * 210 / 2);
  const Graph plain = retyped(graph, {.weights = ElementType::int4});
  EXPECT_EQ(plain.total().weight_bytes, params / 2);
  EXPECT_EQ(plain.total("block1/attention/query").bytes_read - graph.total("block1/attention/query").bytes_read,
            256 * (128 - 144));
}

TEST(Gguf, AWholeFileWithATokenizer) {
  Gguf file = llama();
  file.words("tokenizer.ggml.tokens", 5'000).raw("scores", 9, number(6, 4) + number(5'000) + std::string(20'000, 'x'));
  const fs::path path = write(scratch() / "any name", file.header());
  fs::resize_file(path, (fs::file_size(path) + 31) / 32 * 32 + file.data);
  const Graph graph = import_model(path);
  EXPECT_EQ(graph.total().weight_bytes, bytes);
  EXPECT_THAT(graph.notes(), Not(Contains(HasSubstr("ends before"))));
}

TEST(Gguf, SplitFiles) {
  const fs::path folder = scratch();
  const auto part = [](Gguf file, std::uint64_t index) {
    return file.set("split.no", index).set("split.count", 2).set("split.tensors.count", 11).header();
  };
  const fs::path first = write(folder / "m-00001-of-00002.gguf", part(with_ends(metadata()), 0));
  EXPECT_THAT(refusal(first), HasSubstr("the shard 'm-00002-of-00002.gguf' is missing"));
  const fs::path second = write(folder / "m-00002-of-00002.gguf", part(with_layer({}), 1));
  for (const fs::path& path : {first, second, folder}) EXPECT_EQ(import_model(path).total().weight_bytes, bytes);

  write(folder / "config.json", R"({"model_type": "llama"})");
  EXPECT_EQ(import_model(folder).total().weight_bytes, bytes);
  fs::remove(folder / "config.json");

  EXPECT_THAT(refusal(write(folder / "renamed.gguf", content(first))), HasSubstr("one of 2 parts"));
  EXPECT_THAT(refusal(folder), HasSubstr("2 sets of weights"));
  write(second, part(Gguf{}.tensor("x", {1}, f32), 1));
  EXPECT_THAT(refusal(first), HasSubstr("hold 3 tensors, but the first one says 11"));
  write(second, content(first));
  EXPECT_THAT(refusal(first), HasSubstr("is not part 2 of 2"));
}

TEST(Gguf, AnUnknownArchitectureHasOnlyParametersAndBytes) {
  const Graph graph = import_hub_bytes(with_layer(with_ends(metadata("novel"))).header());
  EXPECT_EQ(graph.total().params, params);
  EXPECT_EQ(graph.total().weight_bytes, bytes);
  EXPECT_FALSE(graph.total().complete);
  EXPECT_THAT(graph.uncounted().at(0)->uncounted, HasSubstr("'novel' is not known"));
}

TEST(Gguf, ExtrasAreExplainedAndDifferencesReported) {
  const Graph rope = import_hub_bytes(llama().tensor("rope_freqs.weight", {32}, f32).header());
  EXPECT_EQ(rope.total().params, params);
  EXPECT_EQ(rope.total().weight_bytes, bytes + 128);
  EXPECT_THAT(rope.notes(), Not(Contains(HasSubstr("differs"))));
  const Graph odd = import_hub_bytes(llama().tensor("blk.0.odd.weight", {256, 3}, q4_k).header());
  EXPECT_EQ(odd.total().weight_bytes, bytes + 3 * 144);
  EXPECT_THAT(odd.notes(), Contains(HasSubstr("768 elements that match no weight of the model, such as 'blk.0.odd")));
  EXPECT_THAT(import_hub_bytes(with_ends(metadata()).header()).notes(), Contains(HasSubstr("match no stored tensor")));
}

TEST(Gguf, BadHeadersGetOneLine) {
  const std::string good = llama().header(), start = "GGUF" + number(3, 4);
  Gguf overlapping = llama(), unaligned = llama();
  overlapping.data = 32;
  unaligned.data += 1;
  const std::pair<std::string, const char*> cases[] = {
      {good.substr(0, 40), "ends at byte 40, in its metadata"},
      {good.substr(0, good.size() - 1), "in its tensor table"},
      {"GGML" + good.substr(4), "not in GGUF format"},
      {llama().header(1), "version 1"},
      {llama().header(3U << 24U), "big-endian"},
      {start + number(1ULL << 60U) + number(0), "claims 1152921504606846976 tensors"},
      {start + number(0) + number(~0ULL), "metadata keys"},
      {llama().raw("a", 8, number(~0ULL)).header(), "larger than the limit"},
      {llama().raw("a", 9, number(8, 4) + number(1ULL << 40U)).header(), "elements for an array"},
      {llama().raw("a", 9, number(9, 4)).header(), "array of arrays"},
      {llama().raw("a", 13, "").header(), "unknown value type 13"},
      {llama().set("llama.block_count", 2).header(), "twice"},
      {llama().set("general.alignment", 24).header(), "no power of two"},
      {llama().tensor("output_norm.weight", {8}, f32).header(), "stored twice"},
      {llama().tensor("x", {100, 256}, q4_k).header(),
       "rows of 100 elements, which Q4_K's blocks of 256 do not divide"},
      {llama().tensor("x", {1ULL << 32U, 1ULL << 32U}, f32).header(), "2^40 elements"},
      {llama().tensor("x", {1, 1, 1, 1, 1}, f32).header(), "5 axes"},
      {llama().tensor("x", {8}, {999, 1, 1}).header(), "unknown ggml type 999"},
      {overlapping.tensor("x", {8}, f32).header(), "overlap"},
      {unaligned.tensor("x", {8}, f32).header(), "cannot begin at byte"},
      {with_ends(metadata("llama", 3)).header(), "256, which llama.attention.head_count of 3 does not divide"},
      {with_ends(Gguf{}.set("general.architecture", "llama")).header(), "llama.embedding_length is missing"},
      {with_layer(metadata()).header(), "no matrix 'token_embd.weight'"},
      {metadata().header(), "no tensors"},
  };
  const fs::path path = scratch() / "bad.gguf";
  for (const auto& [header, message] : cases) EXPECT_THAT(refusal(write(path, header)), HasSubstr(message));
}

TEST(Gguf, MutatedHeadersGiveAGraphOrAnError) {
  std::mt19937 random(17);
  int accepted = 0, refused = 0;
  for (const char* name : {"deepseek_v3.gguf", "gemma2.gguf", "nemotron_h_moe.gguf"}) {
    const std::string good = content(converted / name);
    for (int round = 0; round < 150; ++round) {
      std::string changed = good;
      for (int edit = 0; edit <= round % 3; ++edit) changed[random() % good.size()] = static_cast<char>(random());
      try {
        accepted += import_hub_bytes(changed, one_token).total().weight_bytes > 0 ? 1 : 0;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_EQ(accepted + refused, 450);
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

TEST(Gguf, ConvertedModelsCostWhatTheirConfigsDo) {
  const auto models = nlohmann::json::parse(content(converted / "models.json"));
  ASSERT_GT(models.size(), 30U);
  for (const auto& [name, model] : models.items()) {
    SCOPED_TRACE(name);
    // The sequence is longer than any window.
    const ImportOptions step{.inputs = {{"", {2, 40}}}};
    const Graph graph = import_model(converted / (name + ".gguf"), step);
    const Total from_file = graph.total(), from_config = import_hub_bytes(model["config"].dump(), step).total();
    // The converter drops BERT's pooler.
    const Dim dropped = name == "bert" ? 64 : 0;
    EXPECT_EQ(from_file.params, model["params"].get<Dim>() - dropped * (64 + 1));
    EXPECT_EQ(from_file.weight_bytes, model["bytes"].get<Dim>());
    EXPECT_EQ(from_file.macs, from_config.macs - 2 * dropped * 64);
    if (dropped == 0) {
      EXPECT_EQ(from_file.flops(), from_config.flops());
    }
    EXPECT_EQ(from_file.state_bytes, from_config.state_bytes);
    EXPECT_THAT(graph.notes(), Contains(HasSubstr("agree with the count")));
  }
}

TEST(Gguf, ReferenceFiles) {
  SKIP_WITHOUT_REFERENCE();
  const fs::path folder = support::reference_dir / "language_models";
  for (const auto& entry : nlohmann::json::parse(content(folder / "gguf.json"))) {
    SCOPED_TRACE(entry["file"].get<std::string>());
    const ImportOptions step{.inputs = {{"", {2, 16}}}, .dims = {{"cached", 5'000}}};
    const Graph graph = import_model(folder / entry["file"].get<std::string>(), step);
    EXPECT_EQ(graph.total().params, entry["params"].get<Dim>());
    EXPECT_EQ(graph.total().weight_bytes, entry["weight_bytes"].get<Dim>());
    std::map<std::string, Count> by_type;
    for (const GraphTensor& tensor : graph.tensors())
      if (tensor.is_weight()) by_type[std::string(tensor.type_name())] += tensor.bytes();
    for (const char* type : {"Q4_K", "Q6_K", "Q8_0"})
      EXPECT_EQ(by_type[type], entry["by_type"][type]["bytes"].get<Dim>());
    const Graph config = import_model(folder / entry["config"].get<std::string>(), step);
    EXPECT_EQ(graph.total().macs, config.total().macs);
    EXPECT_EQ(graph.total().state_bytes, retyped(config, {.state = ElementType::float16}).total().state_bytes);
  }
}

TEST(BlockTypes, MatricesAreInBlocksAndTheRestIsNot) {
  const Graph graph = trace(Sequential{Linear(96), Linear(10), Linear(4)}, Shape{1, 512});
  // Rows of 512 take Q4_K, those of 96 its fallback Q5_0, and those of 10 float16.
  const Graph packed = with_block_type(graph, "q4_k");
  EXPECT_EQ(packed.total().weight_bytes, 96 * 2 * 144 + 10 * 3 * 22 + 4 * 10 * 2 + (96 + 10 + 4) * 4);
  EXPECT_EQ(packed.nodes()[0].cost.bytes_read, 96 * 2 * 144 + 96 * 4 + 512 * 4);
  EXPECT_EQ(packed.total().flops(), graph.total().flops());
  EXPECT_THAT(packed.notes(), Contains(HasSubstr("rows of 2 weights, which are Q5_0 or F16")));
  EXPECT_EQ(retyped(packed, {.weights = ElementType::float32}).total().weight_bytes, graph.total().weight_bytes);
  EXPECT_THROW(static_cast<void>(with_block_type(graph, "Q4_K_M")), Error);
}

TEST(BlockTypes, ExpertsAreReadAsFarAsTheyAreVisited) {
  const Graph graph = with_block_type(trace(MixtureOfExperts(64, {.experts = 8, .active = 2}), Shape{1, 32}), "MXFP4");
  EXPECT_EQ(graph.total("router").weight_bytes, 8 * 32 * 4);
  EXPECT_EQ(graph.nodes().back().cost.weight_bytes, 8 * 3 * 64 * 17);
  EXPECT_EQ(graph.nodes().back().cost.bytes_read, 2 * 3 * 64 * 17 + (32 + 8) * 4);
}

// The converter too takes float16 for rows that 32 does not divide.
TEST(BlockTypes, AgreeWithTheConverter) {
  const auto models = nlohmann::json::parse(content(converted / "models.json"));
  for (const char* name : {"llama", "mixtral", "gemma3", "gpt2", "gpt_oss", "qwen2_moe", "mamba2", "distilbert"}) {
    const Graph graph = with_block_type(import_hub_bytes(models[name]["config"].dump(), one_token), "Q8_0");
    EXPECT_EQ(graph.total().weight_bytes, models[name]["bytes"].get<Dim>()) << name;
  }
}

}  // namespace hub_files::gguf
