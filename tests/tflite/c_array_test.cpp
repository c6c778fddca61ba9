// A model as source text, in the ways that tools and people write one.
#include <gmock/gmock.h>

#include <array>
#include <cstdio>
#include <flopwise/import.hpp>
#include <string>

#include "support/process.hpp"
#include "support/tflite_builder.hpp"

namespace c_array_test {

using namespace flopwise;
using testing::HasSubstr;

// The bytes of one dense layer from 200 to 3, each in this format of printf's.
std::string numbers(const char* format = "0x%02x, ", bool is_signed = false) {
  tflite_builder::Model model;
  auto& main = model.subgraph();
  main.outputs = {main.apply("FULLY_CONNECTED", {main.input("x", {1, 200}), model.zeros(main, "w", {3, 200}), -1})};
  std::string text;
  for (const char byte : model.bytes()) {
    std::array<char, 32> word{};
    std::snprintf(word.data(), word.size(), format,
                  is_signed ? int{static_cast<signed char>(byte)} : int{static_cast<unsigned char>(byte)});
    text += word.data();
  }
  return text;
}

std::string outcome_of(const std::string& source) {
  support::write_text_file("embedded_model.cc", source);
  const auto graph = try_import_model("embedded_model.cc");
  return graph ? to_string(graph->total().macs) + " MACs" : graph.error().message();
}

TEST(CArray, IsReadHoweverItIsWritten) {
  const std::string xxd = "unsigned char model[] = {\n  " + numbers() + "\n};\nunsigned int model_len = 2800;\n";
  for (const std::string& source : {
           xxd,
           numbers(),
           "\xEF\xBB\xBF/* \xC2\xA9 it's {1, 2} */\r\n#include \"m.h\"\r\nalignas(16) const " + xxd,
           "// \xA9 in Latin-1\n" + xxd,
           "const int shape[] = {1, 200};\nconst char* labels[] = {\"{\", \"a\\\"b\"};\nchar c = '\"';\n" + xxd,
           "namespace m {\nconstexpr std::array<uint8_t, 2800> model{{" + numbers("0X%XU,\r\n") + "}};\n}",
           "const uint8_t model[2800] __attribute__((aligned(16))) = {" + numbers("%d, /* a byte */ ") + "};",
           "const signed char model[] = {" + numbers("%d,", true) + "};",
           "#define SIZE 2800\n#define MODEL \\\n{" + numbers("%d, \\\n") + "}\n",
           "// " + std::string(100'000, '-') + '\n' + xxd,
       })
    EXPECT_EQ(outcome_of(source), "600 MACs") << source.substr(0, 100);
}

TEST(CArray, NamesWhatIsWrong) {
  const std::string start = "unsigned char model[] = {", whole = start + numbers() + "};\n";
  EXPECT_THAT(outcome_of(start + numbers()), HasSubstr("is cut short"));
  EXPECT_THAT(outcome_of(start + numbers() + "0x1ff};"), HasSubstr("'0x1ff', which is no byte"));
  EXPECT_THAT(outcome_of(start + numbers().substr(0, 600) + "};"), HasSubstr("cut short or damaged"));
  EXPECT_THAT(outcome_of("std::array model{" + numbers("std::byte{%d},") + "};"), HasSubstr("plain numbers"));
  EXPECT_THAT(outcome_of(whole + whole), HasSubstr("more than one"));
  EXPECT_THAT(outcome_of("extern const unsigned char model[];\n"), HasSubstr("the one that defines the array"));
}

}  // namespace c_array_test
