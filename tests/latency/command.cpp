// time, calibrate and predict, run as a user runs them.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace latency_command_test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

using support::command;

json json_of(const std::string& arguments) {
  const support::Finished run = command(arguments);
  EXPECT_EQ(run.status, 0) << run.err;
  return json::parse(run.out);
}

double sum_of(const json& rows, const char* key) {
  double sum = 0;
  for (const json& row : rows) sum += row[key].get<double>();
  return sum;
}

const std::string sheet = " --peak-flops 1T --bandwidth 100GB/s ";

TEST(LatencyCommand, TimeGivesJsonAndATraceThatAddUp) {
  std::ofstream("sheet.json") << R"({"format_version": 2, "name": "", "method": "roofline", "peak_flops": 4e11,
                                     "peaks": {"float32": 1e11}, "bandwidth": 1e10})";
  const std::string time = "time '" FLOPWISE_SOURCE_DIR
                           "/tests/onnx/data/classifier.onnx' --device sheet.json "
                           "--seconds 0.001 --repeats 2 ";
  const json report = json_of(time + "--format json");
  const double seconds = report["totals"]["seconds"];
  EXPECT_GT(seconds, 0);
  EXPECT_EQ(report["totals"]["peak_flops"], 1e11);  // the kernels are float32
  EXPECT_NEAR(sum_of(report["layers"], "seconds"), seconds, 1e-9);
  EXPECT_DOUBLE_EQ(report["totals"]["inferences_per_second"], 1 / seconds);
  const json trace = json_of(time + "--format trace");
  double end = 0;
  for (const json& event : trace["traceEvents"]) {
    EXPECT_EQ(event["ph"], "X");
    EXPECT_NEAR(event["ts"], end, 1e-6);
    end += event["dur"].get<double>();
  }
  EXPECT_GT(end, 0);
  EXPECT_THAT(command(time + "--memory-limit 10").err, HasSubstr("the limit is"));
}

TEST(LatencyCommand, ADataSheetGivesALabelledLowerBoundInEveryView) {
  const json report = json_of("predict resnet18 --format json --view scope --depth 1" + sheet);
  const double seconds = report["totals"]["seconds"];
  EXPECT_EQ(report["basis"], "lower bound");
  EXPECT_GT(seconds, 2.0 * 1'814'073'344 / 1e12);                          // torchvision's MACs
  EXPECT_LT(seconds, 2 * 1.01 * 1'814'073'344 / 1e12 + 4 * 12e6 / 100e9);  // and its weights
  EXPECT_NEAR(sum_of(report["rows"], "seconds"), seconds, 1e-9);
  EXPECT_NEAR(json_of("predict resnet18 --format json --view graph" + sheet)["rows"].back()["upstream_seconds"],
              seconds, 1e-7);
  for (const auto& [flags, wanted] : {std::pair("--view code", "resnet.hpp:"),
                                      {"--view weights", "stem/Conv2D"},
                                      {"--format csv", "name,op,kernel,limit,seconds,"},
                                      {"--format markdown", "| Conv2D |"},
                                      {"--format svg", "Spearman"},
                                      {"--format roofline", "Peak 1 TFLOP/s"}})
    EXPECT_THAT(command("predict resnet18" + sheet + flags).out, HasSubstr(wanted));
}

TEST(LatencyCommand, ADataSheetHasAPeakForEachType) {
  // With this bandwidth only FLOPs take time.
  const auto rate_of = [](const std::string& flags) {
    return json_of("predict '" FLOPWISE_SOURCE_DIR "/tests/onnx/data/classifier.onnx' --format json --bandwidth 1e24 " +
                   flags)["totals"]["flops_per_second"]
        .get<double>();
  };
  const std::string half = " --type float16";
  for (const auto& [flags, rate] : {std::pair<std::string, double>("--peak-flops 1,000G" + half, 1e12),
                                    {"--peak-flops 1T,float16=4T", 1e12},
                                    {"--peak-flops 1T,float16=4T" + half, 4e12},
                                    {"--peak-flops 'int8=8TOPS, float16=4,000GFLOP/s'" + half, 4e12},
                                    {"--peak-flops float16=4T --peak-flops 1T" + half, 4e12}})
    EXPECT_NEAR(rate_of(flags) / rate, 1, 1e-9) << flags;
  EXPECT_THAT(command("predict alexnet --bandwidth 1G --peak-flops 1T,int8=4T").out,
              HasSubstr("in float32, at 1 TFLOP/s: the general peak"));
}

TEST(LatencyCommand, FitsTimingsAndPredictsFromThem) {
  // An engine that takes 10 ms an image.
  std::ofstream("timings.csv")
      << "My timings\r\nMODEL;Input;ms\r\nResNet18;1x3x224x224;10,0\r\nresnet18;2x3x224x224;20\r\n"
         "resnet18;4x3x224x224;40\r\nresnet18;8x3x224x224;80\r\nresnet18;16x3x224x224;160\r\n";
  EXPECT_THAT(command("calibrate --from timings.csv -o fitted.json").out, HasSubstr("Cross-validated"));
  const json totals = json_of("predict resnet18 --batch 6 --device fitted.json --format json")["totals"];
  EXPECT_NEAR(totals["seconds"], 0.06, 0.003);
  EXPECT_LT(totals["low_seconds"], 0.06);
  EXPECT_GT(totals["high_seconds"], 0.06);
  EXPECT_THAT(command("predict mobilenet_v2 --device fitted.json").out,
              testing::AllOf(HasSubstr("90% band: "), HasSubstr("32-bit depthwise")));
}

TEST(LatencyCommand, FitsRatesAndNamesTheColumnsThatItIgnores) {
  // The same engine: 10 ms an image is 100 images a second, whatever the batch.
  std::ofstream("rates.csv") << "model,batch,host,img/s\nresnet18,,a,100\nresnet18,2,a,100\nresnet18,4,a,100\n"
                                "resnet18,8,a,100\nresnet18,16,a,100\n";
  EXPECT_THAT(command("calibrate --from rates.csv -o rates.json").err, HasSubstr("the column 'host' is ignored"));
  EXPECT_NEAR(json_of("predict resnet18 --batch 6 --device rates.json --format json")["totals"]["seconds"], 0.06,
              0.003);
}

TEST(LatencyCommand, RefusalsNameTheirCause) {
  std::ofstream("few.csv") << "model,input,ms\nalexnet,,1\n";
  std::ofstream("unknown.csv") << "model,input,ms\nalexnet,,1\n\nalexnot,,2\n";
  std::ofstream("newer.json") << R"({"format_version": 99})";
  for (const auto& [arguments, status, message] : {
           std::tuple("calibrate --from few.csv", 1, "few.csv: too few timings"),
           {"calibrate --from unknown.csv", 1, "unknown.csv: row 4: there is no model \"alexnot\""},
           {"calibrate --from few.csv -o few.csv", 2, "would overwrite"},
           {"calibrate -o no/such/device.json", 1, "its folder does not exist"},
           {"calibrate --seconds nan", 2, "is not a number of seconds"},
           {"predict alexnet", 2, "--device"},
           {"predict alexnet --bandwidth 1G --peak-flops int8=4T", 2, "no peak for float32"},
           {"predict alexnet --bandwidth 1G --peak-flops 1T,fp16=4T", 2, "\"fp16\" is not one of"},
           {"predict alexnet --bandwidth 1G --peak-flops 1T,2T", 2, "two peaks without a type"},
           {"predict alexnet --bandwidth 1G --peak-flops int8=1T,int8=2T", 2, "two peaks for int8"},
           {"predict alexnet --bandwidth 1G --peak-flops 1T,int8=0", 2, "above zero"},
           {"predict alexnet --bandwidth 1G --peak-flops 1T,", 2, "--peak-flops"},
           {"predict alexnet --device newer.json", 1, "format version 99"},
       }) {
    const support::Finished run = command(arguments);
    EXPECT_EQ(run.status, status) << arguments;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace latency_command_test
#endif
