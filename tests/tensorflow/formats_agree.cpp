// One model, written in several formats, gets one treatment.
#include <flopwise/import/keras.hpp>

#include "graph_text.hpp"
#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace tf_test {
namespace {

namespace ox = onnx_writer;

constexpr Dim one_product = 4 * 4 * 4;

// A loop over a 4x4 tensor `h`, with the counter `i` and the constant `k`. Each body gives `next`.
Graph onnx_loop(Dim trips, const std::string& body, Dim k = 0, const std::string& goes_on = "") {
  const std::string graph = ox::input("i", {}) + ox::input("go", {}) + ox::input("h", {}) + body +
                            ox::output(goes_on.empty() ? "go" : goes_on) + ox::output("next");
  return checks::imported(
      ox::model(ox::input("x", {"4", "4"}) + ox::input("open", {}, ox::bool_type) + ox::integers("n", {}, {trips}) +
                ox::integers("k", {}, {k}) + ox::integers("yes", {}, {1}, ox::bool_type) +
                ox::node("Loop", {"n", goes_on.empty() ? "" : "yes", "x"}, {"y"}, ox::subgraph("body", graph)) +
                ox::output("y")));
}

const std::string keeping_or_squaring =
    function("keep", "a", "", "a") + function("square", "a", node("p", "MatMul", "a a"), "p:product:0");

Graph tensorflow_loop(Dim trips, const std::string& body, Dim k = 0, bool may_stop = false) {
  const std::string test =
      ints("n", std::to_string(trips)) + node("below", "Less", "i n:output:0") +
      (may_stop ? node("go", "LogicalAnd", "below:z:0 open") : node("go", "Identity", "below:z:0"));
  const std::string trip =
      ints("one", "1") + ints("k", std::to_string(k)) + node("j", "AddV2", "i one:output:0") + body;
  return read(input("x", {4, 4}) + input("open", {}, "BOOL") + ints("zero", "0") + keeping_or_squaring +
              function("test", "i open h", test, "go:z:0") +
              function("trip", "i open h", trip, "j:z:0 open next:out:0") +
              node("loop", "While", "zero open x", calls("cond", "test") + calls("body", "trip")) +
              node("y", "Identity", "loop:2"));
}

std::string onnx_square_if(const std::string& condition) {
  return ox::node("If", {condition}, {"next"},
                  ox::subgraph("then_branch", ox::node("MatMul", {"h", "h"}, {"a"}) + ox::output("a")) +
                      ox::subgraph("else_branch", ox::node("Identity", {"h"}, {"b"}) + ox::output("b")));
}

std::string tensorflow_square_if(const std::string& condition) {
  return node("next", "If", condition + " h", calls("then_branch", "square") + calls("else_branch", "keep"));
}

TEST(FormatsAgree, ALoopsCounterIsFollowedAtAnyTripCount) {
  for (const Dim trips : {5, 16, 17, 200, 1'000'000})
    for (const Graph& graph :
         {onnx_loop(trips, ox::node("Less", {"i", "k"}, {"early"}) + onnx_square_if("early"), 3),
          tensorflow_loop(trips, node("early", "Less", "i k:output:0") + tensorflow_square_if("early:z:0"), 3)}) {
      EXPECT_EQ(graph.total().flops(), 2 * 3 * one_product) << trips;
      EXPECT_THAT(graph.notes(), testing::IsEmpty());
    }
}

TEST(FormatsAgree, ArithmeticOnTheCounterIsFree) {
  const Dim trips = 1'000'000;
  for (const Graph& graph :
       {onnx_loop(trips, ox::node("Mul", {"i", "k"}, {"spare"}) + ox::node("MatMul", {"h", "h"}, {"next"}), 3),
        tensorflow_loop(trips, node("next", "MatMul", "h h"))})
    EXPECT_EQ(graph.total().flops(), 2 * trips * one_product);
}

TEST(FormatsAgree, ABranchOnDataDoesNotUnrollALoop) {
  const Dim trips = 1'000'000;
  for (const Graph& graph :
       {onnx_loop(trips, onnx_square_if("open")), tensorflow_loop(trips, tensorflow_square_if("open"))}) {
    EXPECT_EQ(graph.total().macs, trips * one_product);
    EXPECT_THAT(graph.notes(), testing::ElementsAre(HasSubstr("the dearer branch (then) was counted")));
  }
}

TEST(FormatsAgree, ABranchOnBothTheCounterAndDataIsTakenWhereItMayBe) {
  for (const Graph& graph :
       {onnx_loop(40,
                  ox::node("Less", {"i", "k"}, {"early"}) + ox::node("And", {"early", "open"}, {"both"}) +
                      onnx_square_if("both"),
                  3),
        tensorflow_loop(40,
                        node("early", "Less", "i k:output:0") + node("both", "LogicalAnd", "early:z:0 open") +
                            tensorflow_square_if("both:z:0"),
                        3)})
    EXPECT_EQ(graph.total().macs, 3 * one_product);
}

TEST(FormatsAgree, ALoopTooLongToUnrollStatesItsGuess) {
  const Dim trips = 1'000'000;
  for (const Graph& graph :
       {onnx_loop(
            trips,
            ox::node("Mul", {"i", "i"}, {"s"}) + ox::node("Less", {"s", "k"}, {"early"}) + onnx_square_if("early"), 3),
        tensorflow_loop(
            trips,
            node("s", "Mul", "i i") + node("early", "Less", "s:z:0 k:output:0") + tensorflow_square_if("early:z:0"),
            3)}) {
    EXPECT_EQ(graph.total().macs, trips * one_product);
    EXPECT_THAT(graph.notes(), testing::ElementsAre(HasSubstr("the dearer branch (then) was counted")));
  }
}

TEST(FormatsAgree, ALoopThatMayEndEarlyCountsItsBoundUnlessThatIsHuge) {
  const auto both = [](Dim bound) {
    return std::array{onnx_loop(bound, ox::node("MatMul", {"h", "h"}, {"next"}), 0, "open"),
                      tensorflow_loop(bound, node("next", "MatMul", "h h"), 0, true)};
  };
  for (const Dim bound : {9, 500})
    for (const Graph& graph : both(bound)) {
      EXPECT_EQ(graph.total().macs, bound * one_product);
      EXPECT_THAT(graph.notes(), Contains(HasSubstr("its bound of " + std::to_string(bound) + " trips")));
    }
  for (const Graph& graph : both(1'000'000)) {
    EXPECT_EQ(graph.total().macs, one_product);
    EXPECT_THAT(first_uncounted(graph), HasSubstr("the number of trips depends on data"));
  }
}

// One branch is a ReLU of a 4x5 tensor `x`, and the other is `op` on it and on `operand`.
std::array<std::function<Graph()>, 2> branching(const std::string& op, const std::string& operand = "x") {
  const std::string onnx_if =
      ox::node("If", {"c"}, {"y"},
               ox::subgraph("then_branch", ox::node("Relu", {"x"}, {"a"}) + ox::output("a")) +
                   ox::subgraph("else_branch", ox::node(op, {"x", operand}, {"b"}) + ox::output("b")));
  const std::string onnx =
      ox::model(ox::input("x", {"4", "5"}) + ox::input("c", {}, ox::bool_type) + onnx_if + ox::output("y"));
  const std::string text = input("x", {4, 5}) + input("c", {}, "BOOL") +
                           function("yes", "x", node("r", "Relu", "x"), "r:out:0") +
                           function("no", "x", node("r", op, "x " + operand), "r:out:0") +
                           node("y", "If", "c x", calls("then_branch", "yes") + calls("else_branch", "no"));
  return {[onnx] { return checks::imported(onnx); }, [text] { return read(text); }};
}

TEST(FormatsAgree, ABranchThatDoesNotFitIsRuledOutAndNamed) {
  for (const auto& graph_of : branching("MatMul")) {
    const Graph graph = graph_of();
    EXPECT_EQ(graph.total().flops(), 4 * 5);
    EXPECT_THAT(graph.notes(), Contains(testing::AllOf(HasSubstr("(else) was ruled out"), HasSubstr("inner sizes"))));
  }
}

TEST(FormatsAgree, ABranchThatCannotBeCountedMayBeTheDearer) {
  for (const auto& graph_of : branching("Mystery")) EXPECT_THAT(first_uncounted(graph_of()), HasSubstr("Mystery"));
}

TEST(FormatsAgree, AMalformedBranchRefusesTheFile) {
  for (const auto& graph_of : branching("Add", "lost")) EXPECT_THAT(checks::refusal(graph_of), HasSubstr("'lost'"));
}

Graph keras_sequence(const std::string& shape, const std::string& layers, const ImportOptions& options = {}) {
  return import_keras_json(R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": )" +
                               shape + "}}, " + layers + "]}}",
                           options);
}

TEST(FormatsAgree, NineAxesLeaveANodeUncountedAndWhatFollowsNamesIt) {
  const Sizes nine{1, 1, 1, 1, 1, 1, 1, 2, 3};
  for (const Graph& graph : {checks::imported(ox::model(ox::input("x", {"1", "6"}) + ox::integers("s", {9}, nine) +
                                                        ox::node("Reshape", {"x", "s"}, {"wide"}) +
                                                        ox::node("Relu", {"wide"}, {"y"}) + ox::output("y"))),
                             read(input("x", {1, 6}) + ints("s", "1, 1, 1, 1, 1, 1, 1, 2, 3", {9}) +
                                  node("wide", "Reshape", "x s") + node("y", "Relu", "wide")),
                             keras_sequence("[1, 6]", R"({"class_name": "Reshape", "config": {"name": "wide",
            "target_shape": [1, 1, 1, 1, 1, 1, 2, 3]}}, {"class_name": "ReLU", "config": {"name": "y"}})")})
    EXPECT_THAT(checks::reasons(graph),
                testing::ElementsAre(HasSubstr("more than 8 axes"), HasSubstr("it follows from 'wide'")));
}

TEST(FormatsAgree, AnOpWhoseResultHasNineAxesIsUncounted) {
  const Sizes five(5, 2);
  const std::vector<std::string> axes(5, "2");
  for (const Graph& graph : {checks::imported(ox::model(ox::input("x", axes) + ox::input("i", axes, ox::int64_type) +
                                                        ox::node("Gather", {"x", "i"}, {"y"}) + ox::output("y"))),
                             read(input("x", five) + input("i", five, "INT32") + node("y", "Gather", "x i"))})
    EXPECT_THAT(first_uncounted(graph), HasSubstr("more than 8 axes"));
}

TEST(FormatsAgree, SamePaddingStaysARule) {
  for (const Graph& graph :
       {checks::imported(ox::model(ox::input("x", {"1", "2", "6", "6"}) + ox::weight("w", {5, 2, 3, 3}) +
                                   ox::node("Conv", {"x", "w"}, {"y"}, ox::text("auto_pad", "SAME_UPPER")) +
                                   ox::output("y"))),
        read(input("x", {1, 6, 6, 2}) + weight("w", {3, 3, 2, 5}) +
             node("y", "Conv2D", "x w", attr("strides", "list { i: [1, 1, 1, 1] }") + attr("padding", "s: 'SAME'"))),
        keras_sequence("[1, 6, 6, 2]", R"({"class_name": "Conv2D",
            "config": {"name": "y", "filters": 5, "kernel_size": 3, "padding": "same"}})")}) {
    EXPECT_EQ(graph.total().macs, 6 * 6 * 5 * 2 * 3 * 3);
    const auto* conv = graph.nodes().at(0).as<Conv<2>>();
    ASSERT_NE(conv, nullptr);
    EXPECT_EQ(conv->options.padding.rule, same);
  }
}

TEST(FormatsAgree, TheLimitOfNodesIsOneMessage) {
  const ImportOptions options{.limits = {.nodes = 1}};
  const std::string onnx = ox::model(ox::input("x", {"2"}) + ox::node("Relu", {"x"}, {"h"}) +
                                     ox::node("Relu", {"h"}, {"y"}) + ox::output("y"));
  const std::string two_ops = R"({"class_name": "Dense", "config": {"name": "y", "units": 2, "activation": "relu"}})";
  for (const std::string& message : {checks::refusal([&] { checks::imported(onnx, options); }),
                                     refusal(input("x", {2}) + node("y", "Relu", "x"), options),
                                     checks::refusal([&] { keras_sequence("[1, 2]", two_ops, options); })})
    EXPECT_EQ(message, "with its functions and loops expanded, the graph has more than the limit of 1 nodes");
}

}  // namespace
}  // namespace tf_test
