// The HTML report, used in a real browser.
#include "report/graphs.hpp"
#include "support/process.hpp"

namespace report_test {
namespace {

// Opens the report with `steps` run after its own script, and returns the object that they return.
Json browse(const Graph& graph, const std::string& steps) {
  support::write_text_file("page.html", text_of(graph, {.format = Format::html}) + R"(<script>{
    const all = (query) => [...document.querySelectorAll(query)];
    const texts = (query) => all(query).map((element) => element.textContent);
    const click = (query, start) => all(query).find((element) => element.textContent.startsWith(start)).click();
    const type = (value) => Object.assign(all("#filter")[0], {value}).dispatchEvent(new Event("input"));
    const names = () => texts("#layers td:first-child");
    const seen = {};
    try {)" + steps + R"(} catch (error) { seen.error = String(error); }
    const result = JSON.stringify(seen).replace(/[<>&]/g, (sign) => "\\u00" + sign.charCodeAt().toString(16));
    document.documentElement.textContent = `RESULT ${result} END`;
  }</script>)");
  // Chromium's sandbox does not start in most containers; the page is our own, and no host can be reached.
  const support::Finished browser = support::run_shell(
      "timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --window-size=1280,900 "
      "--dump-dom \"file://$PWD/page.html\"");
  const std::size_t start = browser.out.find("RESULT {");
  if (start == std::string::npos) throw Error("the page gave no result: " + browser.err);
  Json seen = Json::parse(browser.out.substr(start + 7, browser.out.rfind(" END") - start - 7));
  EXPECT_FALSE(seen.contains("error")) << seen;
  return seen;
}

class Page : public testing::Test {
  void SetUp() override {
    if (!support::is_installed("chromium")) GTEST_SKIP() << "Chromium is not installed";
  }
};

TEST_F(Page, ZoomsSortsAndFilters) {
  Json seen = browse(small_graph(), R"(
    const width = (start) => parseFloat(all("#flame button").find((box) => box.title.startsWith(start)).style.width);
    seen.before = width("body:");
    click("#flame button", "body");
    seen.zoomed = width("inner:");
    click("#flame button", "model");
    click("#measures button", "Params");
    seen.params = width("body:");
    click("#layers th button", "FLOPs");
    seen.sorted = names();
    type("BODY");
    seen.filtered = names();
    seen.memory = texts("#memory-caption")[0];
    seen.conventions = texts("#conventions tr:last-child td");
    seen.fetched = performance.getEntriesByType("resource").length;)");
  EXPECT_NEAR(seen["before"].get<double>(), 100.0 * 1260 / 1960, 0.01);
  EXPECT_NEAR(seen["zoomed"].get<double>(), 100.0 * 1230 / 1260, 0.01);
  EXPECT_NEAR(seen["params"].get<double>(), 100.0 * 630 / 980, 0.01);
  EXPECT_EQ(seen["sorted"], Json({"body/inner/Linear", "stem/Linear", "Linear", "body/ReLU"}));
  EXPECT_EQ(seen["filtered"], Json(Names{"body/inner/Linear", "body/ReLU"}));
  EXPECT_EQ(seen["memory"], "Peak: 240 B at body/ReLU");
  // TensorFlow counts the bias, and PyTorch only the products.
  EXPECT_EQ(seen["conventions"], Json({"Total", "1.96 k", "1.93 k", "1.90 k", "950"}));
  EXPECT_EQ(seen["fetched"], 0);
}

TEST_F(Page, NamesStayTextAndGapsComeFirst) {
  Json seen = browse(imported_graph(awkward_name), R"(
    seen.injected = all("#injected, img").length;
    seen.title = texts("h1")[0];
    seen.names = names();
    seen.first = all("section")[0].id;
    seen.unknown = texts("#layers tbody tr:last-child .number")[0];)");
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_EQ(seen["title"], awkward_shown);
  EXPECT_EQ(seen["names"], Json(Names{awkward_shown, "last"}));
  EXPECT_EQ(seen["first"], "uncounted");
  EXPECT_EQ(seen["unknown"], "?");
}

TEST_F(Page, StaysSmallAtTenThousandNodes) {
  GraphBuilder builder;
  TensorId x = builder.add_input("x", Shape{4});
  for (int i = 0; i < 10'000; ++i)
    x = add_node(builder, ReLU{}, {x}, {.scope = builder.scope("part" + std::to_string(i / 100))});
  Json seen = browse(std::move(builder).finish(), R"(
    seen.elements = all("*").length;
    type("part99/ReLU_100");
    seen.found = names();)");
  EXPECT_LT(seen["elements"].get<int>(), 3000);
  EXPECT_EQ(seen["found"], Json({"part99/ReLU_100"}));
}

}  // namespace
}  // namespace report_test
