// Files that are damaged, lie, or are something else.
#include <flopwise/import/formula.hpp>
#include <map>

#include "torch_files/fixtures.hpp"

namespace torch_files {

std::string bytes_of(const std::filesystem::path& path) {
  return std::string(flopwise::detail::MappedFile(path).bytes());
}

#ifdef FLOPWISE_HAVE_LIBZIP
std::filesystem::path zipped(const std::map<std::string, std::string>& members) {
  zip_t* archive = zip_open("zipped.pt2", ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, data] : members)
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, data.data(), data.size(), 0), 0);
  zip_close(archive);
  return "zipped.pt2";
}

TEST_F(TorchFile, NamesPyTorchsOtherArchives) {
  EXPECT_THAT(refusal(zipped({{"m/data.pkl", "."}, {"m/data/0", "."}})), HasSubstr("a PyTorch checkpoint"));
  EXPECT_THAT(refusal(zipped({{"m/data.pkl", "."}, {"m/constants.pkl", "."}})), HasSubstr("a TorchScript archive"));
  EXPECT_THAT(refusal(zipped({{"m/archive_format", "pt2"}, {"m/data/aotinductor/model/a.so", "."}})),
              HasSubstr("an AOTInductor package"));
  EXPECT_THAT(refusal(zipped({{"m/archive_format", "pt2"}})), HasSubstr("holds no exported program"));
  EXPECT_THAT(refusal(zipped({{"m/archive_format", "pt2"}, {"m/models/a.json", "{}"}, {"m/models/b.json", "{}"}})),
              HasSubstr("holds 2 programs"));
}

TEST_F(TorchFile, RefusesAZipBomb) {
  EXPECT_THAT(refusal(zipped({{"m/archive_format", "pt2"}, {"m/models/model.json", std::string(5 << 20, ' ')}})),
              HasSubstr("inflates to more than the limit"));
}
#endif

TEST_F(TorchFile, RefusesATruncatedOne) {
  const std::string whole = bytes_of(fixture("classifier"));
  for (const std::size_t size : {whole.size() / 10, whole.size() / 2, whole.size() - 1})
    EXPECT_EQ(refusal(written(whole.substr(0, size))), "the .pt2 archive is truncated or damaged");
  EXPECT_EQ(refusal(written("{\"graph_module\": {")), "the exported program is truncated");
  EXPECT_THAT(refusal(written("{\"graph_module\": " + std::string(100'000, '['))),
              HasSubstr("nests deeper than the limit"));
}

TEST_F(TorchFile, RefusesAProgramThatIsMalformed) {
  const auto with = [](const char* pointer, const Json& value) {
    return refusal(edited("classifier", [&](Json& program) { program.at(Json::json_pointer(pointer)) = value; }));
  };
  const auto size = [](const std::string& text) { return Json{{"as_expr", {{"expr_str", text}}}}; };
  const char* const height = "/graph_module/graph/tensor_values/conv2d/sizes/2";
  EXPECT_THAT(with("/schema_version/major", 9), HasSubstr("schema version 9"));
  EXPECT_THAT(with("/graph_module/graph/nodes", 3), HasSubstr("a list is expected"));
  EXPECT_THAT(with("/graph_module/graph/nodes/0/inputs/0/arg/as_tensor/name", "linear"),
              HasSubstr("read before it is defined"));
  EXPECT_THAT(with("/graph_module/graph/nodes/0/outputs/0/as_tensor/name", "image"), HasSubstr("defined twice"));
  EXPECT_THAT(with("/graph_module/graph/tensor_values/conv2d/dtype", 99), HasSubstr("element type 99"));
  EXPECT_THAT(with("/graph_module/graph/tensor_values/conv2d/sizes", Json::array_t(65, size("1"))),
              HasSubstr("64 axes"));
  EXPECT_THAT(with(height, {{"as_int", -4}}), HasSubstr("negative size"));
  EXPECT_THAT(with(height, size("2**62")), HasSubstr("more than 2^63 elements"));
  EXPECT_THAT(with(height, size(std::string(100'000, '('))), HasSubstr("nests deeper than the limit"));
  EXPECT_THAT(refusal(fixture("classifier"), {.limits = {.nodes = 5}}), HasSubstr("the limit of 5 nodes"));
  EXPECT_THAT(refusal(fixture("decoder"), {.limits = {.nesting = 1}}), HasSubstr("nest deeper than the limit of 1"));
}

TEST_F(TorchFile, GivesNoFormulaForASizeOfTooManyTerms) {
  // Two factors of 70 terms each, which are 1 at the sizes that are tried.
  const auto lengthen = [](Json& program) {
    Json& size = graph_in(program)["tensor_values"]["matmul"]["sizes"][0]["as_expr"]["expr_str"];
    const std::string rows = size;
    std::string factor = "*(1";
    for (int i = 1000; i < 1070; ++i) factor += '+' + rows + "//" + std::to_string(i);
    size = rows + factor + ')' + factor + ')';
  };
  const std::filesystem::path path = edited("guarded", lengthen);
  EXPECT_EQ(macs_of(import_model(path, {.batch = 3})), 3 * 16);
  EXPECT_THAT([&] { import_formula(path); }, testing::ThrowsMessage<Error>(HasSubstr("fixes the size")));
}

TEST_F(TorchFile, DoesNotTrustAShapeThatItsOpCannotGive) {
  const auto lie = [](Json& program) { graph_in(program)["tensor_values"]["linear"]["sizes"][1]["as_int"] = 500; };
  EXPECT_FALSE(import_model(edited("classifier", lie)).total().complete);
}

}  // namespace torch_files
