#include <nlohmann/json.hpp>

#include "hub/files_support.hpp"
#include "support/paths.hpp"

namespace hub_files::safetensors {

// One Llama layer of width 128, with 256 hidden units, 100 tokens and a head of its own.
std::string config(const std::string& more = "") {
  return R"({"model_type": "llama", "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1,
             "num_attention_heads": 2, "vocab_size": 100)" +
         more + "}";
}
constexpr Dim matrices = 4 * 128 * 128 + 3 * 128 * 256, others = 2 * 100 * 128 + 3 * 128;

Safetensors ends() {
  Safetensors file;
  file.tensor("model.embed_tokens.weight", "BF16", {100, 128}).tensor("lm_head.weight", "BF16", {100, 128});
  file.tensor("model.layers.0.input_layernorm.weight", "BF16", {128}).tensor("model.norm.weight", "BF16", {128});
  return file.tensor("model.layers.0.post_attention_layernorm.weight", "BF16", {128});
}

using Store = void (*)(Safetensors&, const std::string& name, std::uint64_t outputs, std::uint64_t inputs);

void plain(Safetensors& file, const std::string& name, std::uint64_t outputs, std::uint64_t inputs) {
  file.tensor(name + ".weight", "BF16", {outputs, inputs});
}

Safetensors with_matrices(Safetensors file, Store store = plain) {
  for (const char* name : {"q_proj", "k_proj", "v_proj", "o_proj"})
    store(file, std::string("model.layers.0.self_attn.") + name, 128, 128);
  store(file, "model.layers.0.mlp.gate_proj", 256, 128);
  store(file, "model.layers.0.mlp.up_proj", 256, 128);
  store(file, "model.layers.0.mlp.down_proj", 128, 256);
  return file;
}

std::string index_of(const std::string& first, const std::string& second) {
  return nlohmann::json{{"weight_map", {{"lm_head.weight", first}, {"model.layers.0.mlp.up_proj.weight", second}}}}
      .dump();
}

TEST(HubFolder, TheStoredTypeIsTheDefault) {
  const fs::path folder = scratch();
  write(folder / "config.json", config());
  EXPECT_EQ(import_model(folder).total().weight_bytes, 4 * (matrices + others));
  write(folder / "model.safetensors", with_matrices(ends()).file());
  const Graph graph = import_model(folder, one_token);
  EXPECT_EQ(graph.total().weight_bytes, 2 * (matrices + others));
  EXPECT_EQ(graph.total().state_bytes, 2 * 128 * 2);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("that of the stored weights, bfloat16")));
  EXPECT_EQ(import_model(folder, {.outputs = {"embedding"}}).total().weight_bytes, 2 * 100 * 128);
}

TEST(HubFolder, ASnapshotOfTheCacheHasLinksToBlobs) {
  const fs::path root = scratch(), snapshot = root / "snapshots" / "abc";
  fs::create_directories(snapshot);
  const std::pair<const char*, std::string> files[] = {{"config.json", config()},
                                                       {"model.safetensors.index.json", index_of("a", "b")},
                                                       {"a", ends().file()},
                                                       {"b", with_matrices({}).file()}};
  int blob = 0;
  for (const auto& [name, bytes] : files) {
    write(root / "blobs" / std::to_string(++blob), bytes);
    fs::create_symlink("../../blobs/" + std::to_string(blob), snapshot / name);
  }
  for (const fs::path& path : {snapshot, snapshot / "model.safetensors.index.json"})
    EXPECT_EQ(import_model(path).total().weight_bytes, 2 * (matrices + others));
}

TEST(HubFolder, BadIndexesGetOneLine) {
  const fs::path root = scratch(), folder = root / "model", index = folder / "model.safetensors.index.json";
  write(folder / "config.json", config());
  write(folder / "a", ends().file());
  write(folder / "pointer", "version https://git-lfs.github.com/spec/v1\n");
  write(folder / "both", with_matrices(ends()).file());
  const fs::path outside = fs::absolute(write(root / "b", with_matrices({}).file()));
  const std::pair<std::string, const char*> cases[] = {
      {index_of("a", "b"), "the shard 'b' is missing"},
      {index_of("a", "../b"), "'../b', which is outside its folder"},
      {index_of("a", outside.string()), "outside its folder"},
      {index_of("a", "..\\b"), "outside its folder"},
      {index_of("a", "a"), "up_proj.weight' in 'a', which lacks it"},
      {index_of("a", "both"), "stored twice"},
      {index_of("a", "pointer"), "'pointer': the file is a Git LFS pointer"},
      {R"({"weight_map": {"x": 1}})", "no file name"},
      {R"({"weight_map": []})", "no \"weight_map\""},
      {R"({"weight_map": {"x)", "truncated"},
  };
  for (const auto& [text, message] : cases) {
    write(index, text);
    EXPECT_THAT(refusal(folder), HasSubstr(message));
    EXPECT_THAT(refusal(index), HasSubstr(message));
  }
  fs::remove(index);
  write(folder / "model-00002-of-00002.safetensors", ends().file());
  EXPECT_THAT(refusal(folder), HasSubstr("'model-00001-of-00002.safetensors' is missing"));
}

TEST(HubFolder, KnownExtrasAreNamed) {
  const fs::path folder = scratch();
  write(folder / "config.json", config(R"(, "tie_word_embeddings": true)"));
  Safetensors file = with_matrices(ends());
  file.tensor("visual.blocks.0.attn.qkv.weight", "BF16", {128, 128}).tensor("mtp.fc.weight", "F32", {4, 4});
  write(folder / "model.safetensors", file.file());
  const Graph graph = import_model(folder);
  EXPECT_EQ(graph.total().params, matrices + others - 100 * 128);
  EXPECT_EQ(graph.total().weight_bytes, file.data);
  for (const char* kind : {"tower (16,384 elements", "further tokens (16 elements", "tied embedding (12,800", "agree"})
    EXPECT_THAT(graph.notes(), Contains(HasSubstr(kind)));
}

TEST(Safetensors, AloneTheyHaveNoGraph) {
  Safetensors file = with_matrices(ends());
  file.tensor("h.0.attn.bias", "F32", {1, 1, 8, 8});
  const fs::path path = write(scratch() / "weights", file.file());
  const Graph graph = import_model(path);
  EXPECT_EQ(graph.total().params, matrices + others);
  EXPECT_EQ(graph.total().weight_bytes, file.data);
  EXPECT_FALSE(graph.total().complete);
  EXPECT_THAT(graph.uncounted().at(0)->uncounted, HasSubstr("no graph"));
  EXPECT_THAT(refusal(path, one_token), HasSubstr("no sizes to set"));
}

TEST(Safetensors, BadHeadersGetOneLine) {
  const std::string good = ends().file();
  const auto entry = [](const std::string& fields) { return text(R"({"x":{)" + fields + "}}") + "12345678"; };
  const std::pair<std::string, const char*> cases[] = {
      {good.substr(0, 30), "but only 22 follow"},
      {good.substr(0, good.size() - 1), "bytes of tensors, but only"},
      {number(1ULL << 50U) + good.substr(8), "more than the limit of 100 MB"},
      {good.substr(0, 5), "ends before its header"},
      {number(1ULL << 40U) + "rubbish", "not in safetensors format"},
      {number(20) + good.substr(8), "header is truncated"},
      {entry(R"("dtype":"F32","shape":[3],"data_offsets":[0,8])"), "needs 12 bytes"},
      {entry(R"("dtype":"F7","shape":[1],"data_offsets":[0,1])"), "unknown dtype 'F7'"},
      {entry(R"("dtype":"F32","shape":[-2],"data_offsets":[0,8])"), "no list of sizes"},
      {entry(R"("dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0])"), "2^40 elements"},
      {entry(R"("dtype":"U8","shape":[4],"data_offsets":[0,4]},"y":{"dtype":"U8","shape":[4],"data_offsets":[2,6])"),
       "overlap"},
      {text(R"({"__metadata__":{}})"), "no tensors"},
  };
  const fs::path path = scratch() / "bad.safetensors";
  for (const auto& [bytes, message] : cases) EXPECT_THAT(refusal(write(path, bytes)), HasSubstr(message));
}

TEST(HubFormats, JsonFilesDifferByTheirOutermostKeys) {
  EXPECT_EQ(model_format("\xef\xbb\xbf\n" + config()), ModelFormat::hub_config);
  EXPECT_EQ(model_format(R"({"a": {"class_name": 1}, "b": "class_name", "model_type": "x"})"), ModelFormat::hub_config);
  EXPECT_EQ(model_format(R"({"config": {"vocab_size": 1}, "class_name": "Model"})"), ModelFormat::keras_json);
  EXPECT_EQ(model_format(R"({"metadata": {}, "weight_map": {}})"), ModelFormat::safetensors_index);
  // A header of 640 bytes begins as a pickle does.
  EXPECT_EQ(model_format(number(640) + R"({"x":)"), ModelFormat::safetensors);
}

// Each method's tensors, as its own library lays them out.
struct Method {
  const char* config;
  const char* format;
  Store store;
};
const Method methods[] = {
    {R"({"quant_method": "fp8", "weight_block_size": [128, 128]})", "FP8",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".weight", "F8_E4M3", {out, in})
           .tensor(name + ".weight_scale_inv", "F32", {out / 128, in / 128});
     }},
    {R"({"quant_method": "awq", "bits": 4, "group_size": 64})", "AWQ",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".qweight", "I32", {in, out / 8}).tensor(name + ".qzeros", "I32", {in / 64, out / 8});
       file.tensor(name + ".scales", "F16", {in / 64, out});
     }},
    {R"({"quant_method": "gptq", "bits": 3, "group_size": -1})", "GPTQ",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".qweight", "I32", {in * 3 / 32, out}).tensor(name + ".qzeros", "I32", {1, out * 3 / 32});
       file.tensor(name + ".scales", "F16", {1, out}).tensor(name + ".g_idx", "I32", {in});
     }},
    {R"({"quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_use_double_quant": true})", "bitsandbytes",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".weight", "U8", {out * in / 2, 1}).tensor(name + ".weight.absmax", "U8", {out * in / 64});
       file.tensor(name + ".weight.nested_absmax", "F32", {out * in / 64 / 256});
       file.tensor(name + ".weight.quant_map", "F32", {16}).tensor(name + ".weight.nested_quant_map", "F32", {256});
     }},
    {R"({"load_in_8bit": true})", "bitsandbytes",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".weight", "I8", {out, in}).tensor(name + ".SCB", "F32", {out});
     }},
    {R"({"quant_method": "compressed-tensors", "format": "pack-quantized", "ignore": ["re:.*lm_head"], "config_groups":
        {"g": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}}}})",
     "compressed-tensors",
     [](Safetensors& file, const std::string& name, std::uint64_t out, std::uint64_t in) {
       file.tensor(name + ".weight_packed", "I32", {out, in / 8})
           .tensor(name + ".weight_scale", "BF16", {out, in / 32});
       file.tensor(name + ".weight_shape", "I32", {4});
     }},
};

TEST(Quantization, TheConfigPredictsWhatTheCheckpointStores) {
  const fs::path folder = scratch();
  for (const Method& method : methods) {
    SCOPED_TRACE(method.config);
    const Safetensors file = with_matrices(ends(), method.store);
    write(folder / "model.safetensors", file.file());
    write(folder / "config.json", config(std::string(R"(, "quantization_config": )") + method.config));
    const Graph stored = import_model(folder, one_token), predicted = import_model(folder / "config.json", one_token);
    for (const Graph* graph : {&stored, &predicted}) {
      EXPECT_EQ(graph->total().params, matrices + others);
      EXPECT_EQ(graph->total().weight_bytes, file.data);
    }
    EXPECT_EQ(stored.total().bytes_read, predicted.total().bytes_read);
    EXPECT_EQ(weight(predicted, "block1/mlp/up/Linear.weight").type_name(), method.format);
    EXPECT_THAT(stored.notes(), Contains(HasSubstr("agree with the count")));
  }
}

Graph quantized(const std::string& settings) {
  return import_hub_bytes(config(R"(, "dtype": "float16", "quantization_config": )" + settings), one_token);
}

TEST(Quantization, SkippedModulesStayPlain) {
  const auto bytes_without = [](const std::string& module) {
    return quantized(R"({"quant_method": "fp8", "modules_to_not_convert": [")" + module + "\"]}").total().weight_bytes;
  };
  // Each matrix has one float32 scale.
  const Dim all = matrices + 7 * 4 + 2 * others;
  EXPECT_EQ(bytes_without("model.layers.1.mlp"), all);
  EXPECT_EQ(bytes_without("model.layers.0.mlp.gate"), all);
  EXPECT_EQ(bytes_without("down_proj"), all + 128 * 256 - 4);
  EXPECT_EQ(bytes_without("model.layers.0.mlp.up_proj"), all + 128 * 256 - 4);
  EXPECT_EQ(bytes_without("model.layers.*.self_attn"), all + 4 * (128 * 128 - 4));
  EXPECT_EQ(bytes_without("re:model.layers.0.*"), 2 * (matrices + others));
  EXPECT_THAT(quantized(R"({"quant_method": "fp8", "ignore": ["novel"]})").notes(), Contains(HasSubstr("'novel'")));
}

TEST(Quantization, AnUnknownMethodIsNotGuessedAt) {
  const Graph graph = quantized(R"({"quant_method": "novel", "bits": 2})");
  EXPECT_EQ(graph.total().weight_bytes, 2 * (matrices + others));
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("('novel') is not known")));

  const fs::path folder = scratch();
  write(folder / "config.json", config(R"(, "quantization_config": {"quant_method": "novel"})"));
  const Safetensors file =
      with_matrices(ends(), [](Safetensors& into, const std::string& name, std::uint64_t out, std::uint64_t in) {
        into.tensor(name + ".codes", "I16", {out, in / 8}).tensor(name + ".book", "F16", {37});
      });
  write(folder / "model.safetensors", file.file());
  EXPECT_EQ(import_model(folder).total().weight_bytes, file.data);
}

TEST(HubFolder, ReferenceFolder) {
  SKIP_WITHOUT_REFERENCE();
  const fs::path folder = support::reference_dir / "language_models";
  for (const auto& entry : nlohmann::json::parse(content(folder / "safetensors.json")))
    for (const auto& step : entry["cases"]) {
      const ImportOptions options{.inputs = {{"", step["input"].get<std::vector<Dim>>()}},
                                  .dims = {{"cached", step["cached"].get<Dim>()}}};
      const Total total = import_model(folder / entry["file"].get<std::string>(), options).total();
      EXPECT_EQ(total.params, entry["params"].get<Dim>());
      EXPECT_EQ(total.weight_bytes, entry["weight_bytes"].get<Dim>());
      EXPECT_EQ(total.macs, step["weight_macs"].get<Dim>() + step["attention_macs_visible"].get<Dim>());
      EXPECT_EQ(total.state_bytes, 2 * step["cache_elements"].get<Dim>());
    }
}

}  // namespace hub_files::safetensors
