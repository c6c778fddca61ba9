#include "flopwise/latency/timings_csv.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace {

using flopwise::parse_timings;
using testing::ElementsAre;
using testing::HasSubstr;

std::string as_utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(TimingsCsv, ReadsTheSameTableHoweverItWasSaved) {
  for (const std::string& text : std::vector<std::string>{
           "model,input,milliseconds\nnet,1x3x8,12.5\nbig,2x4,1500\n",
           "\xEF\xBB\xBFModel;Input Shape;Time (ms)\r\nnet;1x3x8;12,5\r\n;;\r\n\r\nbig;2x4;1.500,0",
           "Model timings, latency in ms\n\nMODEL,SHAPE,MS,\n net , \"1,3,8\" ,\"12,5\",\nbig,\"[2, 4]\",1 500\n",
           "sep=;\nlatency [s];notes;network;input\n0,0125;\"a;\n\"\"b\";net;1\u00D73\u00D78\n1,5;;big;(2,4)\n",
           "model|input|time\rnet|1 x 3 x 8|12500 \xC2\xB5s\r# a remark\rmodel|input|time\rbig|2X4|1.5 s\r",
           "model,input,ms\nnet,1x3x8,1.25E+01\nbig,2x4,\"1,500\"\n",
           as_utf16("model\tinput\tms\r\nnet\t1x3x8\t12.5\r\nbig\t2x4\t1500\r\n"),
       }) {
    SCOPED_TRACE(text);
    const auto rows = parse_timings(text);
    ASSERT_EQ(rows.size(), 2U);
    EXPECT_EQ(rows[0].model, "net");
    EXPECT_THAT(rows[0].inputs, ElementsAre("1x3x8"));
    EXPECT_DOUBLE_EQ(rows[0].seconds, 0.0125);
    EXPECT_THAT(rows[1].inputs, ElementsAre("2x4"));
    EXPECT_DOUBLE_EQ(rows[1].seconds, 1.5);
  }
}

TEST(TimingsCsv, ReadsSeveralInputsABatchAndNoShape) {
  const auto rows = parse_timings("model,batch size,input,ms\n\na,8,ids=1x16 mask=1x16,1\nb,,1x2;3x4,2\nc,,,3\n");
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_THAT(rows[0].inputs, ElementsAre("ids=1x16", "mask=1x16"));
  EXPECT_EQ(rows[0].batch, 8);
  EXPECT_EQ(rows[0].line, 3U);
  EXPECT_THAT(rows[1].inputs, ElementsAre("1x2", "3x4"));
  EXPECT_TRUE(rows[2].inputs.empty());
}

TEST(TimingsCsv, NamesTheRowAndTheCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "no header row"},
           {"net,1x3,5\n", "no header row"},
           {"model,input,ms\nnet,1x3,5\n\nnet,1x3,fast\n", "row 4: the time 'fast' is not a number"},
           {"model,input,ms\nnet,1x3,nan\n", "row 2: the time 'nan' is not a number"},
           {"model,input,ms\nnet,1x3,1.2.3\n", "row 2: the time '1.2.3' is not a number"},
           {"model,input,ms\nnet,1x3,5 fps\n", "row 2: the time '5 fps' is not a number"},
           {"model,input,ms\nnet,1x3,-5\n", "row 2: the time '-5' is not above zero"},
           {"model,input,ms\nnet,1x3\n", "row 2: the time is missing"},
           {"model,input,ms\n,1x3,5\n", "row 2: the model is missing"},
           {"model,input,ms\nnet,1x-3,5\n", "row 2: the input shape '1x-3'"},
           {"model,input,ms\nnet,1x3,12,5\n", "row 2: it has 4 cells and the header has 3"},
           {"model,input,ms\n\"net,1x3,5\n", "row 2: a quote is never closed"},
           {"model;input;ms\nnet;1x3;1.234\n", "row 2: the time '1.234' could have decimals or thousands"},
           {"model,batch,ms\nnet,0,5\n", "row 2: the batch size '0'"},
           {"model,min ms,max ms\nnet,1,2\n", "row 1: the columns 'min ms' and 'max ms'"},
       }) {
    const std::string& contents = text;
    EXPECT_THAT([&] { parse_timings(contents); }, testing::ThrowsMessage<flopwise::Error>(HasSubstr(message))) << text;
  }
}

TEST(TimingsCsv, ReadsTheUnitOfAHeading) {
  // The number is 50, and the batch 4.
  for (const auto& [heading, seconds] : std::vector<std::pair<std::string, double>>{
           {"time per inference (us)", 50e-6},
           {"latency per image (s)", 4 * 50.0},
           {"per-sample latency [\u00B5s]", 4 * 50e-6},
           {"ms/img", 4 * 50e-3},
           {"time per image / ms", 4 * 50e-3},
           {"frame time (ms)", 4 * 50e-3},
           {"s/it", 50},
           {"time/ms", 50e-3},
           {"latencyUs", 50e-6},
           {"micro-seconds", 50e-6},
           {"size n (s)", 50},
           {"RTX 3090 p99 (ns)", 50e-9},
           {"ms (mean of 100 runs)", 50e-3},
           {"time (minutes)", 50 * 60},
           {"img/s", 4 / 50.0},
           {"FPS", 4 / 50.0},
           {"Throughput (samples per minute)", 4 * 60 / 50.0},
           {"it/s", 1 / 50.0},
           {"inferences/s", 1 / 50.0},
       }) {
    EXPECT_DOUBLE_EQ(parse_timings("model,input," + heading + "\nnet,x=4x3,50\n").at(0).seconds, seconds) << heading;
    EXPECT_DOUBLE_EQ(parse_timings("Model(s),batch," + heading + "\nnet,4,50\n").at(0).seconds, seconds) << heading;
  }
  const flopwise::TimingRow without_batch = parse_timings("model,images per second\nnet,5\n").at(0);
  EXPECT_TRUE(without_batch.per_sample);
  EXPECT_DOUBLE_EQ(without_batch.seconds, 0.2);
}

TEST(TimingsCsv, RefusesAHeadingWhoseUnitIsUnclear) {
  for (const std::string heading : {"tokens/s", "ms per token", "time (cycles)", "time (min)", "time (ps)", "time (?s)",
                                    "time (\u043C\u0441)", "throughput", "GFLOP/s", "k img/s", "time (100 ms)",
                                    "time (1e-3 s)", "time for 50 runs (s)", "ms or us", "time %"})
    EXPECT_THAT([&] { parse_timings("model," + heading + "\nnet,5\n"); },
                testing::ThrowsMessage<flopwise::Error>(HasSubstr("cannot read the heading '" + heading)));
}

TEST(TimingsCsv, NamesWhatItIgnoresOrAssumes) {
  const auto table = flopwise::parse_timing_table("model,threads,fps,latency (ms),std (ms)\nnet,4,100,8,1\n");
  EXPECT_DOUBLE_EQ(table.rows.at(0).seconds, 8e-3);
  EXPECT_THAT(table.notes, ElementsAre("the columns 'threads', 'fps', 'std (ms)' are ignored"));
  EXPECT_THAT(flopwise::parse_timing_table("model,latency\nnet,8\n").notes, ElementsAre(HasSubstr("as milliseconds")));
  EXPECT_THAT(flopwise::parse_timing_table("model,latency\nnet,8 us\n").notes, testing::IsEmpty());
}

TEST(TimingsCsv, AHugeCellGivesAShortLine) {
  const std::string text = "model,ms\nnet,1" + std::string(300'000, '"') + '\n';
  EXPECT_THAT([&] { parse_timings(text); },
              testing::ThrowsMessage<flopwise::Error>(testing::EndsWith("\"\"...' is not a number")));
}

TEST(TimingsCsv, DamageGivesRowsOrAnErrorAndNothingElse) {
  std::mt19937 random(1);
  const std::string symbols = "\",;.\n\r=x[]- 9e\xFF";
  for (int round = 0; round < 500; ++round) {
    std::string text = "model,input,batch,ms\n\"net\",a=1x3,2,12.5\nbig,\"[2,4]\",,1e3\n";
    for (int i = 0; i < 3; ++i) text[random() % text.size()] = symbols[random() % symbols.size()];
    try {
      for (const auto& row : parse_timings(text)) EXPECT_GT(row.seconds, 0) << text;
    } catch (const flopwise::Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("row")) << text;
    }
  }
}

}  // namespace
