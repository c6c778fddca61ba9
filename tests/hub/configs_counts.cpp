// Configs against transformers, the reference kernels and their own formulas.
#include <flopwise/eigen/validate.hpp>
#include <flopwise/import/formula.hpp>
#include <flopwise/model/retype.hpp>
#include <set>

#include "hub/configs.hpp"
#include "support/paths.hpp"

namespace configs::counts {

const std::filesystem::path published = support::reference_dir / "language_models";

Json read_json(const std::string& name) {
  return detail::hub::parse_config(detail::MappedFile(published / name).bytes());
}

// One of each model type, with its head for tokens where it has one.
std::vector<Json> one_of_each_type() {
  std::map<std::string, Json> chosen;
  for (const Json& row : small_models())
    if (Json& slot = chosen[row["config"]["model_type"]]; slot.is_null() || row.contains("cache")) slot = row;
  std::vector<Json> rows;
  rows.reserve(chosen.size());
  for (const auto& [type, row] : chosen) rows.push_back(row);
  return rows;
}

TEST(ConfigCounts, EqualTransformersForEveryTypeAndHead) {
  std::set<std::string> types;
  for (const Json& row : small_models()) {
    SCOPED_TRACE(row.dump());
    const Graph graph = traced(row["config"], step_of(row["inputs"], row["cached"]));
    EXPECT_EQ(graph.total().params, row["params"].get<Dim>());
    EXPECT_EQ(macs_outside_scans(graph), row["macs"].get<Dim>());
    if (row.contains("cache")) {
      EXPECT_EQ(cache_elements(graph), row["cache"].get<Dim>());
    }
    EXPECT_THAT(graph.notes(), testing::Each(testing::Not(testing::HasSubstr("Unknown keys"))));
    types.insert(row["config"]["model_type"]);
  }
  EXPECT_EQ(types.size(), 40U);
}

TEST(ConfigCounts, EqualTheReferenceAtFullSize) {
  SKIP_WITHOUT_REFERENCE();
  const Json models = Json::parse(std::ifstream(published / "expected.json"));
  for (const Json& model : models) {
    const std::string file = model["file"];
    Json config = read_json(file);
    config.erase("quantization_config");
    const Dim params = model.value("text_params", model["params"].get<Dim>());
    EXPECT_EQ(read_model_config(published / file).has_tower, model.contains("text_params"));
    for (const Json& step : model["cases"]) {
      SCOPED_TRACE(file + step.dump());
      Json shapes = Json::array({step["input"]});
      if (step.contains("encoder_input")) shapes.insert(shapes.begin(), step["encoder_input"]);
      const Graph graph = traced(config, step_of(shapes, step["cached"]));
      EXPECT_EQ(graph.total().params, params);
      EXPECT_EQ(graph.total().buffers, model.value("saved_buffers", Dim{0}));
      EXPECT_EQ(active_params(graph), model.value("text_active_params", model.value("active_params", params)));
      EXPECT_EQ(macs_outside_scans(graph), step["weight_macs"].get<Dim>() + step["attention_macs_visible"].get<Dim>());
      EXPECT_EQ(cache_elements(graph), step["cache_elements"].get<Dim>());
    }
  }
  EXPECT_GT(models.size(), 38U);
}

TEST(ConfigCounts, AMissingKeyTakesTheDefaultOfItsClass) {
  SKIP_WITHOUT_REFERENCE();
  const Json defaults = read_json("defaults.json");
  for (const auto& item : defaults.items()) {
    SCOPED_TRACE(item.key());
    if (item.key().find("vision") != std::string::npos) continue;
    Json spelled = item.value();
    spelled["model_type"] = item.key();
    // Past every default window, where the model has no table of positions.
    const ModelConfig config = parse_model_config(spelled.dump());
    const bool unbounded = config.decoder && !config.decoder->embedding.positions;
    const ImportOptions options = step_of(Json::array(), unbounded ? 10'000 : 0);
    const Graph bare = traced({{"model_type", item.key()}}, options), full = traced(spelled, options);
    EXPECT_EQ(Cost(bare.total()), Cost(full.total()));
    EXPECT_EQ(bare.facts().context, full.facts().context);
  }
}

TEST(ConfigCounts, EachTypePassesValidation) {
  for (const Json& row : one_of_each_type()) {
    // One token keeps the run short, and a cache takes the ways that only a decode step has.
    ImportOptions options = step_of(row["inputs"], row.contains("cache") ? 7 : 0);
    for (InputShape& input : options.inputs)
      if (input.shape.size() == 2) input.shape[1] = 2;
    const Validation result = validate(traced(row["config"], options));
    EXPECT_TRUE(result.ok()) << row["config"] << result.message();
  }
}

TEST(ConfigCounts, TheFormulaEqualsTheCount) {
  for (const Json& row : one_of_each_type()) {
    SCOPED_TRACE(row.dump());
    const ImportFunction import = [&](const ImportOptions& options) { return traced(row["config"], options); };
    const bool decodes = row.contains("cache");
    FormulaOptions open;
    if (decodes) open.dims.emplace("cached", symbol("C"));
    const ImportedFormula found = import_formula(import, open);
    const Graph graph = import(step_of(row["inputs"], decodes ? 6 : 0));
    const std::vector<Binding> sizes{{"B", row["inputs"][0][0].get<Dim>()},
                                     {"S", row["inputs"][0].back().get<Dim>()},
                                     {"T", row["inputs"].back()[1].get<Dim>()},
                                     {"C", 6}};
    EXPECT_EQ(evaluate(found.flops, sizes), graph.total().flops());
    EXPECT_EQ(evaluate(found.macs, sizes), graph.total().macs);
    EXPECT_EQ(evaluate(found.params, sizes), graph.total().params);
  }
}

TEST(ConfigCounts, RetypingEqualsTracingInThatType) {
  constexpr ElementType half = ElementType::bfloat16;
  for (Json row : one_of_each_type()) {
    SCOPED_TRACE(row.dump());
    const ImportOptions options = step_of(row["inputs"], row["cached"]);
    const Graph converted = retyped(traced(row["config"], options), {half, half, half});
    row["config"]["dtype"] = "bfloat16";
    EXPECT_EQ(Cost(converted.total()), Cost(traced(row["config"], options).total()));
  }
}

}  // namespace configs::counts
