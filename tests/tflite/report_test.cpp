// What a report must say about a quantized file.
#include <flopwise/report.hpp>

#include "counting.hpp"

namespace tflite_report_test {

using namespace tflite_counting;
using TfliteReport = TfliteModel;

TEST_F(TfliteReport, SaysThatQuantizedLayersHaveNoBackwardPass) {
  const auto notes_for = [&](Type type) {
    main = {};
    const Graph graph =
        ending_in("FULLY_CONNECTED", {main.input("x", {1, 8}, type), weight({4, 8}, type), -1}, {}, type);
    return report(graph, {.backward = true}).notes();
  };
  EXPECT_THAT(notes_for(Type::int8), testing::Contains(HasSubstr("Integers have no gradient")));
  EXPECT_THAT(notes_for(Type::float32), testing::IsEmpty());
}

}  // namespace tflite_report_test
