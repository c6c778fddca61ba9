#include <locale>

#include "flopwise/report/text_table.hpp"
#include "flopwise/text/units.hpp"
#include "report/graphs.hpp"
#include "support/process.hpp"

namespace report_test {
namespace {

TEST(Units, RoundToThreeDigits) {
  EXPECT_EQ(detail::readable_count(999), "999");
  EXPECT_EQ(detail::readable_count(9'996), "10.0 k");
  EXPECT_EQ(detail::readable_count(999'600), "1.00 M");
  EXPECT_EQ(detail::readable_count(-4'089'184'256), "-4.09 G");
  EXPECT_EQ(detail::readable_bytes(1023), "1023 B");
  EXPECT_EQ(detail::readable_bytes(3 << 19), "1.50 MiB");
  EXPECT_EQ(detail::readable_seconds(0.0123), "12.3 ms");
  EXPECT_EQ(detail::with_commas(-123), "-123");
  EXPECT_EQ(detail::with_commas(-123'456), "-123,456");
  EXPECT_EQ(detail::with_commas(1'000'000), "1,000,000");
}

TEST(Text, ControlsAndStrayBytesAreSpelledOut) {
  EXPECT_EQ(detail::printable("größe/畳み込み/😀"), "größe/畳み込み/😀");
  EXPECT_EQ(detail::printable(std::string("a\0\x7f", 3)), R"(a\x00\x7f)");
  EXPECT_EQ(detail::printable("\xc2\x9b\xe2\x80\xae"), R"(\u009b\u202e)");          // CSI; right-to-left override
  EXPECT_EQ(detail::printable("\xc0\xaf\xed\xa0\x80"), R"(\xc0\xaf\xed\xa0\x80)");  // overlong; a surrogate
  EXPECT_EQ(detail::printable("\xf4\x90\x80\x80\xe2\x82"), R"(\xf4\x90\x80\x80\xe2\x82)");  // too large; cut short
}

TEST(Text, ColumnsLineUpInAnyScript) {
  detail::TextTable table({{"Name", detail::CellKind::text}, {"N"}});
  table.add_row({"畳み込", "1"});
  table.add_row({"ö", "22"});
  std::ostringstream out;
  table.write_aligned(out);
  EXPECT_EQ(out.str(), "Name     N\n------  --\n畳み込   1\nö       22\n");
}

TEST(Formats, EveryViewInEveryFormatIsPrintable) {
  const Graph graph = imported_graph(awkward_name);
  const auto expect_printable = [](std::string text) {
    std::erase(text, '\n');
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos) << text;
  };
  for (std::size_t view = 0; view < detail::view_names.size(); ++view) {
    for (const Format format : {Format::table, Format::json, Format::csv, Format::markdown}) {
      ReportOptions options{.view = static_cast<View>(view), .format = format, .backward = true};
      if (options.view == View::arena) options.arena = ArenaOptions{};
      expect_printable(text_of(graph, options));
      expect_printable(text_of(Graph(), options));
      if (options.arena) continue;  // a comparison has no such view
      expect_printable(diff(graph, Graph(), options).text);
      expect_printable(compare_conventions(graph, options).text);
    }
  }
  expect_printable(text_of(graph, {.format = Format::dot}) + text_of(graph, {.format = Format::html}));
  EXPECT_THAT(text_of(graph, {.view = View::layer}), HasSubstr('\n' + awkward_shown + "  Linear"));
}

TEST(Formats, JsonKeepsNamesAndLargeCountsExact) {
  const std::string valid = awkward_name.substr(0, awkward_name.size() - 1);
  EXPECT_EQ(json_of(imported_graph(awkward_name))["layers"][0]["name"], valid + "\\xff");
  constexpr Dim billion = 1'000'000'000;
  const Graph huge = trace(Linear(billion, {.bias = false}), Shape{billion, billion + 1});
  EXPECT_THAT(text_of(huge, {.format = Format::json}), HasSubstr("\"macs\": 1000000001000000000000000000,"));
}

TEST(Formats, CsvCarriesShapesAndEveryField) {
  EXPECT_EQ(text_of(imported_graph("=a,\"b\""), {.view = View::layer, .format = Format::csv}),
            "name,op,input_shapes,output_shapes,nodes,share,flops,macs,adds,multiplies,divides,compares,"
            "transcendentals,params,buffers,bytes_read,bytes_written,weight_bytes,state_bytes,complete\n"
            R"("'=a,""b""",Linear,1x4,1x3,1,1.000000,24,12,0,0,0,0,0,12,0,64,12,48,0,true)"
            "\n"
            R"(last,"Mystery=a,""b""",1x3,?,1,,,,,,,,,,,,,,,false)"
            "\n");
}

TEST(Formats, MarkdownEscapesItsOwnSyntax) {
  EXPECT_THAT(text_of(imported_graph("_a|b_c*<i>[x]"), {.view = View::layer, .format = Format::markdown}),
              HasSubstr(R"(| \_a\|b_c\*\<i\>\[x\] | Linear | 1x4 | 1x3 | 1 | 100.0% | 24 | 12 |)"));
}

TEST(Formats, DoNotFollowTheStreamsLocale) {
  struct Grouping : std::numpunct<char> {
    [[nodiscard]] std::string do_grouping() const override { return "\1"; }
  };
  for (const Format format : {Format::json, Format::csv, Format::dot}) {
    std::ostringstream out;
    out.imbue(std::locale(out.getloc(), new Grouping));
    out << report(small_graph(), {.format = format});
    EXPECT_EQ(out.str(), text_of(small_graph(), {.format = format}));
  }
}

TEST(Dot, IsClusteredShadedAndStaysConnected) {
  const std::string whole = text_of(small_graph(), {.format = Format::dot});
  EXPECT_THAT(whole, ContainsRegex("label=\"body\"[^}]*subgraph cluster_3[^}]*1.23 k FLOPs\", fillcolor=\"#f07832\""));
  EXPECT_THAT(whole, HasSubstr("  n0 -> n1;\n  n1 -> n2;\n  n2 -> n3;\n  n4 -> n0;\n}"));
  EXPECT_THAT(text_of(small_graph(), {.format = Format::dot, .exclude = "ReLU"}), HasSubstr("n1 -> n2;"));
  const std::string shallow = text_of(small_graph(), {.format = Format::dot, .depth = 1});
  EXPECT_THAT(shallow, HasSubstr(R"(body (2 nodes)\n1x30\n1.26 k FLOPs)"));
  EXPECT_THAT(shallow, Not(HasSubstr("subgraph")));
}

TEST(Dot, GraphvizShowsNamesAsTheyAre) {
  if (!support::is_installed("dot")) GTEST_SKIP() << "Graphviz is not installed";
  std::string deep;
  for (int level = 0; level < 300; ++level) deep += "scope/";
  for (const std::string& name : {std::string(20'000, 'x') + '\\', deep, awkward_name}) {
    support::write_text_file("graph.dot", text_of(imported_graph(name), {.format = Format::dot}));
    const support::Finished drawn = support::run_shell("dot -Tsvg graph.dot");
    ASSERT_EQ(drawn.status, 0) << drawn.err;
    if (name == awkward_name) {
      EXPECT_THAT(drawn.out, HasSubstr(R"(&lt;/script&gt;&amp;amp;\N\x0a\x1b[2J\xff</text>)"));
    }
  }
}

}  // namespace
}  // namespace report_test
