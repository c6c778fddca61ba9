#pragma once
// Runs correlate as a user does.

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "support/process.hpp"

#ifdef FLOPWISE_COMMAND
namespace correlate_test {

using nlohmann::json;
using support::command;
using support::write_text_file;
using testing::HasSubstr;

inline json report_of(const std::string& arguments, int status = 0) {
  const support::Finished run = command("correlate " + arguments + " --format json");
  EXPECT_EQ(run.status, status) << run.err;
  return json::parse(run.out);
}

inline json entry_named(const json& list, const std::string& name) {
  for (const json& entry : list)
    if (entry["name"] == name) return entry;
  ADD_FAILURE() << "nothing is named " << name << " in " << list;
  return json::object();
}

inline double real(const json& object, const char* key) { return object.at(key).get<double>(); }

inline void expect_one_line(const std::string& arguments, int status, const std::string& cause) {
  const support::Finished run = command(arguments);
  EXPECT_EQ(run.status, status) << arguments;
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
  EXPECT_THAT(run.err, HasSubstr(cause));
}

inline double predicted_seconds(const std::string& arguments) {
  return real(json::parse(command("predict " + arguments + " --format json").out)["totals"], "seconds");
}

}  // namespace correlate_test
#endif
