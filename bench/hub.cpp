// Time and memory to read and count a config and a GGUF file of DeepSeek-V3's size.
#include "flopwise/import/hub.hpp"

#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

#include "hub/file_writer.hpp"

namespace {

namespace fs = std::filesystem;
using namespace file_writer;

/// The class's defaults are those of the model of 671 billion parameters.
constexpr const char* deepseek_config = R"({"model_type": "deepseek_v3", "dtype": "bfloat16",
  "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}})";

Gguf deepseek_header() {
  Gguf file;
  file.set("general.architecture", "deepseek2");
  const std::pair<const char*, std::uint64_t> sizes[] = {{"block_count", 61},
                                                         {"embedding_length", 7168},
                                                         {"feed_forward_length", 18432},
                                                         {"attention.head_count", 128},
                                                         {"expert_count", 256},
                                                         {"expert_used_count", 8},
                                                         {"expert_feed_forward_length", 2048},
                                                         {"expert_shared_count", 1},
                                                         {"leading_dense_block_count", 3},
                                                         {"attention.q_lora_rank", 1536},
                                                         {"attention.kv_lora_rank", 512},
                                                         {"attention.key_length", 192},
                                                         {"attention.value_length", 128},
                                                         {"rope.dimension_count", 64}};
  for (const auto& [key, size] : sizes) file.set(std::string("deepseek2.") + key, size);
  file.tensor("token_embd.weight", {7168, 129280}, q4_k).tensor("output.weight", {7168, 129280}, q6_k);
  file.tensor("output_norm.weight", {7168}, f32);
  for (int layer = 0; layer < 61; ++layer) {
    const auto add = [&](const std::string& name, const std::vector<std::uint64_t>& shape) {
      file.tensor("blk." + std::to_string(layer) + '.' + name + ".weight", shape, shape.size() > 1 ? q4_k : f32);
    };
    const auto add_mlp = [&](const std::string& kind, std::uint64_t hidden, std::uint64_t experts) {
      for (const char* name : {"ffn_gate", "ffn_up"}) add(name + kind, {7168, hidden, experts});
      add("ffn_down" + kind, {hidden, 7168, experts});
    };
    for (const char* name : {"attn_norm", "ffn_norm"}) add(name, {7168});
    add("attn_q_a", {7168, 1536});
    add("attn_q_a_norm", {1536});
    add("attn_q_b", {1536, 24576});
    add("attn_kv_a_mqa", {7168, 576});
    add("attn_kv_a_norm", {512});
    add("attn_kv_b", {512, 32768});
    add("attn_output", {16384, 7168});
    if (layer < 3) {
      add_mlp("", 18432, 1);
      continue;
    }
    add("ffn_gate_inp", {7168, 256});
    file.tensor("blk." + std::to_string(layer) + ".exp_probs_b.bias", {256}, f32);
    add_mlp("_exps", 2048, 256);
    add_mlp("_shexp", 2048, 1);
  }
  return file;
}

fs::path scratch_file() { return fs::temp_directory_path() / ("flopwise_bench_hub_" + std::to_string(::getpid())); }

/// A sparse file of the model's full size. Its tokenizer is written word by word, to keep it out of the peak memory.
void write_gguf(const fs::path& path, std::uint64_t tokens) {
  const Gguf file = deepseek_header();
  std::ofstream out(path, std::ios::binary);
  out << "GGUF" << number(3, 4) << number(file.tensors) << number(file.keys + 2) << file.metadata;
  for (const auto& [key, count] : {std::pair{"tokenizer.ggml.tokens", tokens}, {"tokenizer.ggml.merges", 2 * tokens}}) {
    out << text(key) << number(9, 4) << number(8, 4) << number(count);
    for (std::uint64_t i = 0; i < count; ++i) out << text("t" + std::to_string(i));
  }
  out << file.table;
  out.close();
  fs::resize_file(path, fs::file_size(path) + 32 + file.data);
}

/// From opening the file to the total. The peak is the whole process's, so the cases come in the order of theirs.
void count_file(benchmark::State& state, const fs::path& path) {
  if (flopwise::import_hub(path).total().params != 671'026'404'352) state.SkipWithError("the parameters are wrong");
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(flopwise::import_hub(path).total());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  state.counters["file_GB"] = static_cast<double>(fs::file_size(path)) / 1e9;
  fs::remove(path);
}

void config_671b(benchmark::State& state) { count_file(state, write(scratch_file(), deepseek_config)); }
BENCHMARK(config_671b)->Unit(benchmark::kMillisecond);

/// The argument is the number of tokens. DeepSeek has 129,280, and Gemma 262,144.
void gguf_671b(benchmark::State& state) {
  write_gguf(scratch_file(), static_cast<std::uint64_t>(state.range(0)));
  count_file(state, scratch_file());
}
BENCHMARK(gguf_671b)->Arg(0)->Arg(129'280)->Arg(262'144)->Unit(benchmark::kMillisecond);

}  // namespace
