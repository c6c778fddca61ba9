// The HTML report, used in a real browser.
#include <flopwise/latency/predict.hpp>
#include <sstream>

#include "report/graphs.hpp"
#include "support/process.hpp"

namespace report_test {
namespace {

// Opens the report with `steps` run after its own script, and returns the object that they return.
Json browse(const std::string& page, const std::string& steps) {
  support::write_text_file("page.html", page + R"(<script>{
    const all = (query) => [...document.querySelectorAll(query)];
    const texts = (query) => all(query).map((element) => element.textContent);
    const click = (query, start) => all(query).find((element) => element.textContent.startsWith(start)).click();
    const type = (value) => Object.assign(all("#filter")[0], {value}).dispatchEvent(new Event("input"));
    const names = () => texts("#layers td:first-child");
    const rows = (table, cells) => all(`${table} tbody tr`).map((row) => {
      return [...row.cells].slice(0, cells).map((cell) => cell.textContent).join("|");
    });
    const box = (start) => all("#flame button").find((button) => button.title.startsWith(start));
    const width = (start) => parseFloat(box(start).style.width);
    const boxes = (top) => all("#flame button").filter(({style}) => style.top === top).map(({title}) => title);
    const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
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

Json browse(const Graph& graph, const std::string& steps) {
  return browse(text_of(graph, {.format = Format::html}), steps);
}

class Page : public testing::Test {
  void SetUp() override {
    if (!support::is_installed("chromium")) GTEST_SKIP() << "Chromium is not installed";
  }
};

TEST_F(Page, ZoomsSortsAndFilters) {
  Json seen = browse(small_graph(), R"(
    seen.layers = rows("#layers", 3);
    seen.ops = rows("#ops", 4);
    seen.legend = texts("#legend li");
    const colour = (element) => getComputedStyle(element).backgroundColor;
    seen.swatches = all("#legend .swatch").map(colour);
    seen.boxes = ["Linear (", "body/ReLU (", "body:"].map(box).map(colour);
    seen.before = width("body:");
    click("#flame button", "body");
    seen.zoomed = width("inner:");
    click("#flame button", "model");
    click("#measures button", "Params");
    seen.params = width("body:");
    seen.byParams = rows("#layers", 2)[0];
    click("#layers th button", "#");
    seen.sorted = names();
    type("BODY");
    seen.filtered = names();
    seen.memory = texts("#memory-caption")[0];
    seen.conventions = texts("#conventions tr:last-child td");
    seen.fetched = performance.getEntriesByType("resource").length;)");
  // Of 1960 FLOPs.
  EXPECT_EQ(seen["layers"],
            Json({"body/inner/Linear|62.8%|1.23 k", "stem/Linear|20.4%|400", "Linear|15.3%|300", "body/ReLU|1.5%|30"}));
  EXPECT_EQ(seen["ops"], Json(Names{"Linear|3|98.5%|1.93 k", "ReLU|1|1.5%|30"}));
  EXPECT_EQ(seen["legend"], Json({"Linear 98.5%", "ReLU 1.5%", "Scope"}));
  EXPECT_EQ(seen["swatches"], seen["boxes"]);
  EXPECT_NE(seen["swatches"][0], seen["swatches"][1]);
  EXPECT_EQ(seen["byParams"], "body/inner/Linear|64.3%");  // 630 of 980
  EXPECT_NEAR(seen["before"].get<double>(), 100.0 * 1260 / 1960, 0.01);
  EXPECT_NEAR(seen["zoomed"].get<double>(), 100.0 * 1230 / 1260, 0.01);
  EXPECT_NEAR(seen["params"].get<double>(), 100.0 * 630 / 980, 0.01);
  EXPECT_EQ(seen["sorted"], Json({"stem/Linear", "body/inner/Linear", "body/ReLU", "Linear"}));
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
    seen.unknown = texts("#layers tbody tr:last-child .number").slice(0, 2);
    seen.hatched = texts("#flame .uncounted");
    seen.beside = parseFloat(box("1 not counted").style.left) - width(seen.title + " (");
    seen.root = texts("#flame button")[0];
    seen.legend = texts("#legend li").pop();)");
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_EQ(seen["title"], awkward_shown);
  EXPECT_EQ(seen["names"], Json(Names{awkward_shown, "last"}));
  EXPECT_EQ(seen["first"], "uncounted");
  EXPECT_EQ(seen["unknown"], Json(Names{"?", "?"}));
  ASSERT_EQ(seen["hatched"].size(), 3U);  // all of them, their op, and the layer
  EXPECT_EQ(seen["hatched"][0], "1 not counted");
  EXPECT_EQ(seen["hatched"][1], "Mystery" + awkward_shown);
  EXPECT_NEAR(seen["beside"].get<double>(), 0, 0.01);
  EXPECT_EQ(seen["root"], awkward_shown + " · >= 24");
  EXPECT_EQ(seen["legend"], "Not counted, and not to scale");
}

// Three blocks of 2 * 10 * 10 + 10 FLOPs, and a wider one of 2 * 10 * 20 + 20: 1050 in all.
TEST_F(Page, FoldsOnlyEqualBlocksAndWorksByKeyboard) {
  const auto model = [](auto x) {
    for (int i = 1; i <= 4; ++i)
      x = x | scope("block" + std::to_string(i), Sequential{Linear(i < 4 ? 10 : 20, {.bias = false}), ReLU{}});
    return x;
  };
  Json seen = browse(trace(model, Shape{1, 10}), R"(
    seen.folded = rows("#layers", 3);
    seen.boxes = boxes("26px");
    click("#layers td button", "block");
    seen.opened = rows("#layers", 3).slice(0, 5);
    seen.focus = document.activeElement.getAttribute("aria-expanded");
    const stops = () => all("#flame button").filter((button) => button.tabIndex === 0);
    stops()[0].focus();
    ["ArrowDown", "ArrowRight"].forEach(press);
    document.activeElement.click();
    seen.zoomed = [stops().length, document.activeElement.title, width("block4:")];
    press("Escape");
    seen.out = width("block4:");
    all("#fold")[0].click();
    seen.unfolded = [names().length, boxes("26px").length];)");
  EXPECT_EQ(seen["folded"], Json({"block{1–3}/Linear ×3|57.1%|600", "block4/Linear|38.1%|400",
                                  "block{1–3}/ReLU ×3|2.9%|30", "block4/ReLU|1.9%|20"}));
  const std::string last = "block4: FLOPs 420, 40.0% of the total";
  EXPECT_EQ(seen["boxes"], Json(Names{"block{1–3} ×3: FLOPs 630, 60.0% of the total", last}));
  EXPECT_EQ(seen["opened"], Json({"block{1–3}/Linear ×3|57.1%|600", "block1/Linear|19.0%|200",
                                  "block2/Linear|19.0%|200", "block3/Linear|19.0%|200", "block4/Linear|38.1%|400"}));
  EXPECT_EQ(seen["focus"], "true");
  EXPECT_EQ(seen["zoomed"], Json({1, last, 100}));
  EXPECT_EQ(seen["out"], 40);
  EXPECT_EQ(seen["unfolded"], Json({8, 4}));
}

// A sample has n = 2^53 + 1 elements, which is no double. Each op takes one FLOP for each.
TEST_F(Page, GroupsByOpWithoutScopesAndStaysExact) {
  GraphBuilder builder;
  TensorId x = builder.add_input("x", Shape{2, (Dim{1} << 53) + 1});
  for (const char* name : {"a1", "a2", "b"}) x = add_node(builder, ReLU{}, {x}, {.name = name});
  add_node(builder, Add{}, {x, x});
  Json seen = browse(text_of(std::move(builder).finish(), {.format = Format::html, .per_sample = true}), R"(
    all("#exact")[0].click();
    seen.heading = texts("#flame-title")[0];
    seen.boxes = boxes("26px");
    seen.layer = rows("#layers", 3)[0];)");
  EXPECT_EQ(seen["heading"], "FLOPs by op");
  EXPECT_EQ(seen["boxes"], Json(Names{"ReLU: FLOPs 27,021,597,764,222,979, 75.0% of the total",
                                      "Add: FLOPs 9,007,199,254,740,993, 25.0% of the total"}));
  EXPECT_EQ(seen["layer"], "a{1–2} ×2|50.0%|18,014,398,509,481,986");
}

// At 1000 FLOP/s, with bandwidth to spare, each FLOP takes a millisecond.
TEST_F(Page, ShowsTimeAndTheRoofline) {
  const Graph graph = small_graph();
  Device device;
  device.roofline = {1000, 1e6};
  const Latency latency = predict(graph, device);
  std::ostringstream page;
  LatencyReport(graph, latency,
                {.roofline = device.roofline, .basis = "lower bound", .device = awkward_name, .notes = {awkward_name}})
      .write_html(page);
  Json seen = browse(page.str(), R"(
    seen.total = texts("#totals div:first-child dd");
    seen.layers = rows("#layers", 4).slice(0, 2);
    seen.note = texts("#time li")[0];
    seen.injected = all("#injected, img").length;
    const roof = all("#roofline path")[0].getBBox().y;
    seen.belowRoof = all("#roofline circle").map((dot) => Math.abs(Math.round(dot.cy.baseVal.value - roof)));
    seen.roof = texts("#roofline-caption")[0];
    all("#roofline")[0].focus();
    press("ArrowRight");
    seen.slowest = texts("#roofline-caption")[0];)");
  EXPECT_EQ(seen["total"], Json({"1.96 s", "lower bound", awkward_shown}));
  EXPECT_EQ(seen["layers"], Json(Names{"body/inner/Linear|62.8%|1.23 s|compute", "stem/Linear|20.4%|400 ms|compute"}));
  EXPECT_EQ(seen["note"], awkward_shown);
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_EQ(seen["belowRoof"], Json({0, 0, 0}));  // on a data sheet the ReLU moves no bytes, and has no dot
  EXPECT_THAT(seen["roof"], HasSubstr("1.00 kFLOP/s and 1.00 MB/s"));
  EXPECT_THAT(seen["slowest"], HasSubstr("body/inner/Linear (Linear): 1.23 s, 62.8% of the time, 1.00 kFLOP/s"));
}

// An engine has made one Sigmoid of two ReLUs. It took 3 s, and 1 s more could be given to no node.
TEST_F(Page, LosesNoTimeThatHasNoCountedLayer) {
  GraphBuilder counted;
  add_node(counted, ReLU{}, {add_node(counted, ReLU{}, {counted.add_input("x", Shape{4})}, {.name = "a"})},
           {.name = "b"});
  GraphBuilder timed;
  add_node(timed, Sigmoid{}, {timed.add_input("x", Shape{4})}, {.name = "a"});
  const Latency latency{.seconds = 4, .nodes = {{.seconds = 3}}, .unplaced_seconds = 1};
  std::ostringstream page;
  detail::write_page(page, counted.graph(), {}, detail::report_rules<>,
                     {.times = detail::PageTimes{timed.graph(), latency, {}}});
  Json seen = browse(page.str(), R"(seen.ops = rows("#ops", 5);)");
  EXPECT_EQ(seen["ops"], Json({"Sigmoid|1|75.0%|3.00 s|0", "(none)|1|25.0%|1.00 s|0", "ReLU|2|0%|fused|8"}));
}

TEST_F(Page, StaysSmallAtTenThousandNodes) {
  GraphBuilder builder;
  TensorId x = builder.add_input("x", Shape{4});
  for (int i = 0; i < 10'000; ++i)
    x = add_node(builder, ReLU{}, {x}, {.scope = builder.scope("part" + std::to_string(i / 100))});
  Json seen = browse(std::move(builder).finish(), R"(
    seen.elements = all("*").length;
    seen.folded = names();
    all("#fold")[0].click();
    seen.unfolded = all("*").length;
    type("part99/ReLU_100");
    seen.found = names();)");
  EXPECT_LT(seen["elements"].get<int>(), 3000);
  EXPECT_LT(seen["unfolded"].get<int>(), 3000);
  EXPECT_EQ(seen["folded"], Json(Names{"part{0–99}/ReLU_{2–100} ×9900", "part{0–99}/ReLU ×100"}));
  EXPECT_EQ(seen["found"], Json({"part99/ReLU_100"}));
}

}  // namespace
}  // namespace report_test
