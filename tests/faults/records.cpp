// Runs the command on files that once came out wrong. Their expected.json has each run's true figures, from a peer.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/paths.hpp"
#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace fault_records_test {
namespace {

using nlohmann::json;

void check_report(const json& record, const json& report) {
  json totals = report.at("totals");
  totals.update(totals.value("statistics", json::object()));
  const json exact = record.value("totals", json::object()), least = record.value("at_least", json::object()),
             most = record.value("at_most", json::object()), scopes = record.value("scope_macs", json::object());
  for (const auto& entry : exact.items()) EXPECT_EQ(totals[entry.key()], entry.value()) << entry.key();
  for (const auto& entry : least.items()) EXPECT_GE(totals.at(entry.key()), entry.value()) << entry.key();
  for (const auto& entry : most.items()) EXPECT_LE(totals.at(entry.key()), entry.value()) << entry.key();

  std::vector<json> shapes;
  for (const json& output : report.at("outputs")) shapes.push_back(output.at("shape"));
  if (record.contains("outputs")) {
    EXPECT_THAT(shapes, testing::UnorderedElementsAreArray(record["outputs"].get<std::vector<json>>()));
  }
  if (record.contains("has_output")) {
    EXPECT_THAT(shapes, testing::Contains(record["has_output"]));
  }
  json macs;
  for (const json& row : report.value("by_scope", json::array()))
    macs[row.at("name").get<std::string>()] = row.at("macs");
  for (const auto& entry : scopes.items()) EXPECT_EQ(macs[entry.key()], entry.value()) << entry.key();
}

TEST(FaultRecords, AllHold) {
  SKIP_WITHOUT_FAULTS();
  const json records = json::parse(support::text_of_file(support::faults_dir / "expected.json"));
  ASSERT_FALSE(records.empty());
  for (const json& record : records) {
    const std::string file = record.at("file");
    std::string arguments = "'" + (support::faults_dir / file).string() + "'";
    for (const json& word : record.at("args")) arguments += " '" + word.get<std::string>() + "'";
    SCOPED_TRACE(arguments);
    const auto [status, out, err] = support::run_shell("'" FLOPWISE_COMMAND "' " + arguments + " --format json");
    if (status == 1) {
      EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;
    }
    if (status == 1 && record.contains("or_refused_naming")) {
      EXPECT_THAT(err, testing::HasSubstr(record["or_refused_naming"].get<std::string>()));
      continue;
    }
    EXPECT_THAT(record.at("status").get<std::vector<int>>(), testing::Contains(status)) << err;
    if (status == 0 || status == 3) check_report(record, json::parse(out));
  }
}

}  // namespace
}  // namespace fault_records_test
#endif
