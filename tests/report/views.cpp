#include <random>

#include "flopwise/text/pattern.hpp"
#include "report/graphs.hpp"

namespace report_test {
namespace {

TEST(Views, TotalsAndPorts) {
  const Json json = json_of(small_graph());
  EXPECT_EQ(json["format_version"], 1);
  EXPECT_EQ(json["complete"], true);
  EXPECT_EQ(json["inputs"][0]["shape"], Json({1, 10}));
  EXPECT_EQ(json["outputs"][0]["shape"], Json({1, 5}));
  EXPECT_EQ(json["totals"]["flops"], 400 + 1230 + 30 + 300);
  EXPECT_EQ(json["totals"]["macs"], 200 + 600 + 150);
  EXPECT_EQ(json["totals"]["params"], 200 + 630 + 150);
  EXPECT_FALSE(json["totals"].contains("backward_flops"));
  EXPECT_EQ(json["totals"]["peak_activation_bytes"], 4 * (30 + 30));
  EXPECT_EQ(json["peak_layer"], "body/ReLU");
  EXPECT_EQ(json_of(small_graph(), {.memory = {.in_place = true}})["totals"]["peak_activation_bytes"], 4 * (20 + 30));
}

TEST(Views, OpsAreRankedWithShares) {
  const std::string table = text_of(small_graph());
  EXPECT_THAT(table, ContainsRegex("Linear +3 +1.93 k +98.5% +98.5% +950 +980 .*\nReLU +1 +30 +1.5% +100.0% "));
  EXPECT_THAT(table, ContainsRegex("FLOPs +1.96 k +1,960 .*a MAC is 2"));
  EXPECT_THAT(table, ContainsRegex("Peak activations +240 B +240 +at body/ReLU"));
}

TEST(Views, EveryLevelOfTheScopeTreeAddsUp) {
  const Json rows = json_of(small_graph(), {.view = View::scope})["by_scope"];
  EXPECT_EQ(column(rows, "name"), Json({"stem", "body", "body/inner", "body/(own layers)", "(own layers)"}));
  EXPECT_EQ(column(rows, "flops"), Json({400, 1260, 1230, 30, 300}));
  EXPECT_EQ(column(rows, "depth"), Json({1, 1, 2, 2, 1}));
  const Json sorted = json_of(small_graph(), {.view = View::scope, .sort = SortBy::flops})["by_scope"];
  EXPECT_EQ(column(sorted, "flops"), Json({1260, 1230, 30, 400, 300}));
}

TEST(Views, SourceLines) {
  const int line = __LINE__ + 1;
  const auto first = scope("a", Linear(8, {.bias = false}));
  const Json rows = json_of(trace(Sequential{first, first, ReLU{}}, Shape{1, 2}), {.view = View::code})["by_line"];
  EXPECT_EQ(column(rows, "name"), Json(Names{__FILE__ ":" + std::to_string(line), "(no source line)"}));
  EXPECT_EQ(column(rows, "macs"), Json({2 * 8 + 8 * 8, 0}));
}

TEST(Views, ASharedWeightIsListedOnce) {
  const auto model = [](auto x) {
    const auto twice = share(x, Linear(4, {.bias = false}));
    return twice(twice(x)) | frozen(Linear(2, {.bias = false}));
  };
  const Json rows = json_of(trace(model, Shape{1, 4}), {.view = View::weights})["weights"];
  EXPECT_EQ(column(rows, "uses"), Json({2, 1}));
  EXPECT_EQ(column(rows, "params"), Json({16, 0}));
  EXPECT_EQ(column(rows, "buffers"), Json({0, 8}));
  EXPECT_EQ(rows[1]["shape"], Json({2, 4}));
}

TEST(Views, UpstreamFlopsAreThoseOfThePrunedGraph) {
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    GraphBuilder builder;
    std::vector<TensorId> tensors{builder.add_input("x", Shape{1})};
    const auto any = [&] { return tensors[random() % tensors.size()]; };
    for (int i = 0; i < 25; ++i) tensors.push_back(add_node(builder, Add{}, {any(), any()}, {.runs = 1 << i}));
    const Graph graph = std::move(builder).finish();
    const Json rows = json_of(graph, {.view = View::graph})["layers"];
    for (std::size_t i = 0; i < 25; ++i)
      ASSERT_EQ(rows[i]["upstream_flops"], graph.pruned({{"y", tensors[i + 1]}}).total().flops().to_int64());
  }
}

TEST(Narrowing, FiltersChangeTheTotalsAndThresholdsDoNot) {
  struct Case {
    ReportOptions options;
    std::vector<int> layer_flops;
    int total;
  };
  for (const Case& c : std::vector<Case>{
           {{.scope = "^body$"}, {1230, 30}, 1260},
           {{.scope = "stem|ReLU"}, {400, 30}, 430},
           {{.exclude = "^Linear$"}, {30}, 30},
           {{.scope = "body", .exclude = R"(in\w+r)"}, {30}, 30},
           {{.depth = 1}, {400, 30, 300}, 1960},
           {{.min_flops = 400}, {400, 1230}, 1960},
           {{.sort = SortBy::params}, {1230, 400, 300, 30}, 1960},
           {{.sort = SortBy::name}, {300, 30, 1230, 400}, 1960},
       }) {
    const Json json = json_of(small_graph(), c.options);
    EXPECT_EQ(column(json["layers"], "flops"), Json(c.layer_flops));
    EXPECT_EQ(json["totals"]["flops"], c.total);
  }
  EXPECT_THAT(text_of(small_graph(), {.scope = "stem"}), HasSubstr("1 of 4 nodes, with 20.4% of the FLOPs"));
  EXPECT_THAT(text_of(small_graph(), {.view = View::layer, .min_flops = 400}), HasSubstr("(2 hidden rows)"));
}

TEST(Narrowing, ABadOrEmptyFilterIsAnError) {
  const auto fails_with = [](const char* words) { return testing::ThrowsMessage<Error>(HasSubstr(words)); };
  EXPECT_THAT([] { text_of(small_graph(), {.scope = "("}); }, fails_with("not a valid regular expression"));
  EXPECT_THAT([] { text_of(small_graph(), {.scope = "stme"}); }, fails_with("no node of model matches \"stme\""));
  EXPECT_THAT([] { text_of(small_graph(0), {.per_sample = true}); }, fails_with("the batch is empty"));
}

TEST(Narrowing, ALongNameDoesNotOverflowTheStack) {
  EXPECT_TRUE(detail::NamePattern("^a.*b$").found_in(std::string(60'000, 'a') + 'b'));
}

TEST(PerSample, DividesAllButWeights) {
  const Json totals = json_of(small_graph(8), {.per_sample = true})["totals"];
  EXPECT_EQ(totals["flops"], 1960);
  EXPECT_EQ(totals["params"], 980);
  EXPECT_EQ(totals["weight_bytes"], 4 * 980);
  EXPECT_EQ(totals["peak_activation_bytes"], 240);
  EXPECT_EQ(column(json_of(small_graph(8), {.per_sample = true})["by_op"], "flops"), Json({1930, 30}));
}

TEST(Conventions, ChangeFlopsButNeverMacs) {
  const Json torch = json_of(small_graph(), {.convention = Convention::pytorch, .backward = true});
  EXPECT_EQ(torch["totals"]["flops"], 2 * 950);
  EXPECT_EQ(torch["totals"]["macs"], 950);
  // Two gradients for each product, but none for the model's input.
  EXPECT_EQ(column(torch["layers"], "backward_flops"), Json({400, 2 * 1200, 0, 2 * 300}));
  EXPECT_THAT(text_of(small_graph(), {.convention = Convention::fvcore}),
              ContainsRegex("FLOPs +950 +950 .*a MAC is 1"));
}

struct Unheard {
  static constexpr std::string_view name = "Unheard";
  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.adds = N(in[0].elements());
  }
  void statistics(Statistics& named, Specs<Dim> /*in*/, Specs<Dim> /*out*/) const { named.add("lookups", 9); }
};

TEST(Gaps, AMissingRuleIsNeverZero) {
  const Graph graph = trace(Sequential{Linear(4), Unheard{}}, Shape{1, 4});
  const Json executed = json_of(graph);
  EXPECT_EQ(executed["complete"], true);
  EXPECT_EQ(executed["layers"][1]["statistics"]["lookups"], 9);
  EXPECT_FALSE(executed["layers"][0].contains("statistics"));
  const Json torch = json_of(graph, {.convention = Convention::pytorch});
  EXPECT_EQ(torch["complete"], false);
  EXPECT_EQ(torch["layers"][1]["flops"], nullptr);
  EXPECT_EQ(torch["layers"][1]["adds"], 4);
  EXPECT_EQ(json_of(graph, {.backward = true})["uncounted"][0]["reason"], "this op has no backward rule");
}

TEST(Gaps, UncountedSetupAndFoldedNodesAreShownApart) {
  const Json json = json_of(imported_graph());
  EXPECT_EQ(json["complete"], false);
  EXPECT_EQ(json["totals"]["flops"], 2 * 4 * 3);
  EXPECT_EQ(json["setup"]["flops"], 7);
  EXPECT_EQ(json["folded_nodes"], 1);
  EXPECT_EQ(json["notes"], Json({"about dense"}));
  EXPECT_EQ(column(json["uncounted"], "reason"), Json({"nobody knows dense"}));
  EXPECT_EQ(column(json["layers"], "macs"), Json({12, nullptr}));
  EXPECT_EQ(json["outputs"][0]["shape"], nullptr);

  const std::string table = text_of(imported_graph(), {.min_flops = 100});
  EXPECT_THAT(table, ContainsRegex("Mysterydense +1 +\\? "));
  EXPECT_THAT(table, ContainsRegex("Total +2 +>= 24 "));
  EXPECT_THAT(table, ContainsRegex("Setup FLOPs +7 .*not in the totals"));
  for (const Format format : {Format::table, Format::markdown, Format::dot, Format::html})
    EXPECT_THAT(text_of(imported_graph(), {.format = format}), HasSubstr("1 node could not be counted"));

  const Report rest = report(imported_graph(), {.exclude = "Mystery"});
  EXPECT_TRUE(rest.complete());
  EXPECT_THAT(rest.notes(), testing::Contains("The filters leave out 1 uncounted node."));
  EXPECT_THAT(rest.notes(), testing::Not(testing::Contains(HasSubstr("Nothing is left out"))));
  EXPECT_THAT(report(imported_graph(), {.exclude = "AddV2"}).notes(),
              testing::Contains(HasSubstr("Nothing is left out")));
}

TEST(Compare, TheReasonsAddUpToEachDifference) {
  const Json json = Json::parse(compare_conventions(small_graph(), {.format = Format::json}).text);
  EXPECT_EQ(json["totals"], Json({{"executed", 1960}, {"tensorflow", 1930}, {"pytorch", 1900}, {"fvcore", 950}}));
  Json explained = json["totals"];
  for (const Json& cause : json["differences"]) {
    Json& total = explained[cause["convention"].get<std::string>()];
    total = total.get<int>() - cause["flops"].get<int>();
  }
  for (const Json& total : explained) EXPECT_EQ(total, 1960);
  EXPECT_EQ(compare_conventions(small_graph(2), {.format = Format::csv, .per_sample = true}).text,
            "op,executed,tensorflow,pytorch,fvcore\nLinear,1930,1930,1900,950\nReLU,30,0,0,0\n");
}

TEST(Compare, AnOpWithoutARuleIsMarked) {
  const Comparison table = compare_conventions(trace(Unheard{}, Shape{4}));
  EXPECT_FALSE(table.complete);
  EXPECT_THAT(table.text, ContainsRegex("Unheard +4 +\\? +\\? +\\?\n"));
}

TEST(Diff, ShowsOnlyWhatChanged) {
  const ReportOptions options{.view = View::layer, .format = Format::json};
  const Json json = Json::parse(diff(small_graph(1, 5), small_graph(1, 7), options).text);
  EXPECT_EQ(json["change"]["macs"], 30 * (7 - 5));
  ASSERT_EQ(column(json["rows"], "name"), Json({"Linear"}));
  EXPECT_EQ(json["rows"][0]["after"], "Linear 1x7");
  EXPECT_THAT(diff(small_graph(1, 7), small_graph(1, 5)).text, ContainsRegex("macs +1.01 k +950 +-60 +-60 +-5.9%"));
  EXPECT_THAT(diff(small_graph(), small_graph()).text, HasSubstr("Rows that differ in the op view: 0"));
  EXPECT_THAT(diff(small_graph(), small_graph(1, 7), {.format = Format::csv}).text,
              HasSubstr("\nLinear,changed,3 nodes,3 nodes,1930,2050,120,"));
}

TEST(Diff, AChangeFromALowerBoundIsNotKnown) {
  const Comparison changes = diff(small_graph(), imported_graph(), {.format = Format::json});
  const Json json = Json::parse(changes.text);
  EXPECT_FALSE(changes.complete);
  EXPECT_EQ(json["change"]["flops"], nullptr);
  EXPECT_EQ(column(json["rows"], "status"), Json({"changed", "added", "removed"}));
}

}  // namespace
}  // namespace report_test
