// Traces of PyTorch's profiler: small ones in its format with round times, and real ones of an H200.
#include <sstream>
#include <vector>

#include "reports.hpp"
#include "support/paths.hpp"

#ifdef FLOPWISE_COMMAND
namespace correlate_test::pytorch {

struct Given {
  std::string type{};
  json shape = json::array();
  std::string value{};
};
Given tensor(const std::vector<int>& shape, const char* type = "float") { return {type, shape}; }
Given scalar(const char* value) { return {value[0] == '[' ? "ScalarList" : "Scalar", json::array(), value}; }
const Given none;
constexpr const char* half = "c10::BFloat16";

class TraceFile {
 public:
  // Times are in microseconds.
  TraceFile& op(const std::string& name, double start, double duration, const std::vector<Given>& given = {},
                int thread = 1) {
    json args{{"External id", ++last_id_}, {"Input type", json::array()}, {"Input Dims", json::array()}};
    for (const Given& one : given) {
      args["Input type"].push_back(one.type);
      args["Input Dims"].push_back(one.shape);
      args["Concrete Inputs"].push_back(one.value);
    }
    return add(name.starts_with("Profiler") ? "user_annotation" : "cpu_op", name, start, duration, args, thread);
  }
  // Of the last op.
  TraceFile& kernel(double duration, const std::string& name = "kernel", int blocks = 1) {
    return add("kernel", name, 0, duration, {{"External id", last_id_}, {"grid", {blocks, 1, 1}}});
  }
  TraceFile& add(const char* category, const std::string& name, double start, double duration, const json& args,
                 int thread = 7) {
    events_.push_back({{"ph", "X"},
                       {"cat", category},
                       {"name", name},
                       {"pid", 1},
                       {"tid", thread},
                       {"ts", 7e12 + start},
                       {"dur", duration},
                       {"args", args}});
    return *this;
  }
  TraceFile& without(const char* key) {
    for (json& event : events_) event["args"].erase(key);
    return *this;
  }
  [[nodiscard]] std::string saved() const {
    write_text_file("trace.json", json{{"schemaVersion", 1}, {"traceEvents", events_}, {"traceName", "trace"}}.dump());
    return "trace.json";
  }

 private:
  json events_ = json::array();
  int last_id_ = 0;
};

const std::vector<Given> strided_convolution{tensor({2, 3, 8, 8}), tensor({4, 3, 3, 3}), none,
                                             scalar("[2, 2]"),     scalar("[1, 1]"),     scalar("[1, 1]"),
                                             scalar("False"),      scalar("[0, 0]"),     scalar("1")};
constexpr int convolution_flops = 2 * (2 * 4 * 4 * 4) * 27;

TEST(CorrelateTrace, CountsNestedOpsOnceAndAveragesSteps) {
  TraceFile trace;
  for (const double start : {0, 1000})
    trace.op("ProfilerStep#" + std::to_string(start), start, 1000)
        .op("aten::conv2d", start, 110)
        .op("aten::convolution", start + 5, 100, strided_convolution)
        .op("aten::addmm", start + 10, 80, {tensor({16}), tensor({4, 27}), tensor({27, 16}), scalar("1"), scalar("1")})
        .op("aten::relu_", start + 110, 20 + start / 50, {tensor({2, 4, 4, 4})})
        .op("aten::clamp_min_", start + 111, 18, {tensor({2, 4, 4, 4}), scalar("0")})
        .op("aten::view", start + 200, 6)
        .op("mine::op", start + 50, 4, {}, 2);  // At the time of the convolution, but on another thread.
  const json report = report_of(trace.op("ProfilerStep#3", 2000, 1).saved()), &totals = report["totals"];
  ASSERT_EQ(report["rows"].size(), 2U);
  const json convolution = entry_named(report["rows"], "aten::convolution");
  EXPECT_EQ(convolution["flops"], convolution_flops);
  EXPECT_EQ(convolution["bytes"], 4 * (2 * 3 * 8 * 8 + 4 * 27 + 2 * 4 * 4 * 4));
  EXPECT_EQ(convolution["calls"], 1);
  EXPECT_NEAR(real(totals, "matched_seconds"), 100e-6 + 30e-6, 1e-12);
  EXPECT_NEAR(real(totals, "overhead_seconds"), 10e-6 + 6e-6, 1e-12);
  EXPECT_NEAR(real(totals, "unmatched_share"), 4.0 / 150, 1e-9);
}

TEST(CorrelateTrace, OnAGpuTakesTheKernelsAndTheTypesThatRan) {
  const auto product = [](const char* type) { return std::vector{tensor({8, 32}, type), tensor({32, 16}, type)}; };
  TraceFile trace;
  trace.op("aten::mm", 0, 500, product("float"))
      .op("aten::copy_", 10, 50, {tensor({8, 32}, half), tensor({8, 32}), scalar("False")})
      .kernel(2)
      .op("aten::mm", 100, 300, product(half))
      .kernel(10)
      .op("aten::convolution", 600, 100, strided_convolution)
      .op("aten::cudnn_convolution", 610, 80)
      .kernel(3)
      .kernel(20, "sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32")
      .op("aten::relu", 800, 100, {tensor({5})})  // It launches nothing.
      .add("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 0, 4, json::object())
      .add("kernel", "replayed", 0, 11, json::object());
  const json report = report_of(trace.saved() + " --device h100", 3), &rows = report["rows"];
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(entry_named(rows, "aten::copy_")["bytes"], 8 * 32 * (4 + 2));
  EXPECT_EQ(entry_named(rows, "aten::mm")["bytes"], 2 * (8 * 32 + 32 * 16 + 8 * 16));
  EXPECT_NEAR(real(entry_named(rows, "aten::mm"), "flops_per_second"), 2 * 8 * 32 * 16 / 10e-6, 1);
  EXPECT_NEAR(real(entry_named(rows, "aten::convolution"), "seconds"), 23e-6, 1e-12);
  EXPECT_THAT(report["notes"][0].dump(), HasSubstr("989 TFLOP/s for bfloat16; 494 TFLOP/s for tf32"));
  EXPECT_NEAR(real(report["totals"], "unmatched_share"), 11.0 / 50, 1e-9);
  EXPECT_EQ(report["totals"]["kernels"], 6);

  const std::string sheet = trace.saved() + " --bandwidth 1TB/s --peak-flops bfloat16=4T";
  expect_one_line("correlate " + sheet, 2, "no peak for float32, in which aten::convolution computes");
  EXPECT_EQ(report_of(sheet + ",1T", 3)["rows"].size(), 3U);
}

TEST(CorrelateTrace, CountsOnlyTheGradientsThatWereAskedFor) {
  const auto flops_with = [](const char* mask) {
    std::vector<Given> given = strided_convolution;
    given[2] = scalar("[0]");
    given.insert(given.begin(), tensor({2, 4, 4, 4}));
    given.push_back(scalar(mask));
    return report_of(TraceFile().op("aten::convolution_backward", 0, 9, given).saved())["totals"]["flops"];
  };
  EXPECT_EQ(flops_with("[False, True, False]"), convolution_flops);
  EXPECT_EQ(flops_with("[True, True, False]"), 2 * convolution_flops);
}

TEST(CorrelateTrace, CountsTheFusedKernelsOfAGpu) {
  const Given rows = tensor({1, 2, 16, 8}, half), no = scalar("False"), zero = scalar("0");
  const Given weights{"TensorList", json::parse("[[24, 4], [24, 8], [24], [24]]")};
  TraceFile trace;
  trace.op("aten::_scaled_dot_product_flash_attention", 0, 1, {rows, rows, rows, zero, no, no, none})
      .op("aten::_addmm_activation", 2, 1, {tensor({3}), tensor({5, 7}), tensor({7, 3}), scalar("1"), scalar("1"), no})
      .op("aten::_cudnn_rnn", 4, 1,
          {tensor({5, 2, 4}), weights, scalar("4"), tensor({336}), tensor({1, 2, 8}), none, scalar("3"), scalar("8"),
           zero, scalar("1"), no, zero, no, no, scalar("[]"), none});
  const json found = report_of(trace.saved())["rows"];
  EXPECT_EQ(entry_named(found, "aten::_addmm_activation")["flops"], 5 * 3 * (2 * 7 + 1 + 1));
  // Beside the products there are the softmax and the gates.
  const auto products_of = [](int flops) { return testing::AllOf(testing::Gt(flops), testing::Lt(1.3 * flops)); };
  EXPECT_THAT(real(entry_named(found, "aten::_scaled_dot_product_flash_attention"), "flops"),
              products_of(2 * 2 * 2 * 16 * 16 * 8));
  EXPECT_THAT(real(entry_named(found, "aten::_cudnn_rnn"), "flops"), products_of(2 * 5 * 2 * 24 * (4 + 8)));
}

TEST(CorrelateTrace, TakesAnOptimizersListsFromTheGradientsOnlyIfItsKernelsAgree) {
  const auto with_blocks = [](int blocks) {
    TraceFile trace;
    trace.op("torch::autograd::AccumulateGrad", 0, 1, {tensor({70'000})})
        .op("torch::autograd::AccumulateGrad", 2, 1, {tensor({10})})
        .op("aten::neg", 4, 1, {tensor({10})})
        .kernel(1)
        .op("aten::_foreach_mul_", 6, 1, {{"TensorList"}, scalar("0.9")})
        .kernel(9, "multi_tensor_apply_kernel", blocks);
    return trace.saved();
  };
  EXPECT_EQ(entry_named(report_of(with_blocks(3))["rows"], "aten::_foreach_mul_")["flops"], 70'010);
  EXPECT_THAT(report_of(with_blocks(2), 3)["unmatched"].dump(), HasSubstr("leaves out the shapes of a list"));
}

TEST(CorrelateTrace, SaysWhatIsWrongInOneLine) {
  const TraceFile trace = TraceFile().op("aten::convolution", 0, 9, strided_convolution);
  expect_one_line("correlate " + TraceFile(trace).without("Input Dims").saved(), 1, "record_shapes=True");
  // Without its stride, the convolution would seem four times as large.
  expect_one_line("correlate " + TraceFile(trace).without("Concrete Inputs").saved(), 1, "from version 2.1 on");
  expect_one_line("correlate " + TraceFile(trace).op("aten::cudnn_convolution", 1, 5).saved(), 1,
                  "ProfilerActivity.CUDA");
  expect_one_line("correlate " + TraceFile().kernel(1).saved(), 1, "ProfilerActivity.CPU");
  const std::string text = support::text_of_file(trace.saved());
  for (const std::size_t length : {std::size_t{10}, text.size() / 2, text.size() - 1}) {
    write_text_file("cut.json", text.substr(0, length));
    expect_one_line("correlate cut.json", 1, "the file is truncated");
  }
  write_text_file("deep.json", "{\"traceEvents\": " + std::string(100'000, '['));
  expect_one_line("correlate deep.json", 1, "nested too deeply");
}

TEST(CorrelateTrace, ReadsGzip) {
  const std::string file = TraceFile().op("aten::convolution", 0, 9, strided_convolution).saved();
  ASSERT_EQ(support::run_shell("gzip -kf " + file + " && head -c 100 trace.json.gz > cut.gz").status, 0);
  if (command("correlate trace.json.gz").err.find("no zlib") != std::string::npos) GTEST_SKIP() << "built without zlib";
  EXPECT_EQ(report_of("trace.json.gz")["totals"], report_of(file)["totals"]);
  expect_one_line("correlate cut.gz", 1, "the file is truncated");
}

// Unpacks a trace, and gives the row of measurements that names it.
json unpacked(const std::string& table, const std::string& archive, const std::string& name) {
  const std::filesystem::path folder = support::reference_dir / "gpu/h200";
  EXPECT_EQ(support::run_shell("tar xf '" + (folder / archive).string() + "' --occurrence ./" + name).status, 0);
  std::istringstream lines(support::text_of_file(folder / table));
  for (std::string line; std::getline(lines, line);)
    if (line.find(name) != std::string::npos) return json::parse(line);
  return {};
}

// The networks' products are those of torchvision's tables: 1.814 G and 4.089 G MACs for each image.
TEST(CorrelateTrace, AgreesWithTheMeasurementsOfAnH200) {
  SKIP_WITHOUT_REFERENCE();
  const std::string inference = "inference-resnet18-float32-32x3x224x224.json";
  const std::string training = "training-resnet50-float32-64x3x224x224.json";
  constexpr double stem = 0.118e9;  // The images need no gradient.
  for (const auto& [row, products] :
       {std::pair(unpacked("inference.jsonl", "traces.tar.xz", inference), 2 * 32 * 1.814e9),
        {unpacked("training.jsonl", "training_traces.tar.xz", training), 2 * 64 * (3 * 4.089e9 - stem)}}) {
    const json report = report_of(row.at("trace").get<std::string>() + " --device h200"), &totals = report["totals"];
    EXPECT_NEAR(real(totals, "seconds") / real(row, "kernel_seconds"), 1, 0.01);
    EXPECT_EQ(totals["kernels"], row["kernels"]);
    EXPECT_LT(real(totals, "unmatched_share"), 0.001);
    double found = 0;
    for (const json& layer : report["rows"]) {
      const std::string op = layer["op"];
      if (op.find("conv") == std::string::npos && !op.ends_with("mm")) continue;
      found += real(layer, "calls") * real(layer, "flops");
      EXPECT_LT(real(layer, "share_of_roofline"), 1) << layer;
    }
    EXPECT_NEAR(found / products, 1, 0.001);
  }
}

}  // namespace correlate_test::pytorch
#endif
