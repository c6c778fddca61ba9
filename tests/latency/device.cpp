#include "flopwise/import/device.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/cpu/terms.hpp"
#include "flopwise/latency/generic_work.hpp"
#include "flopwise/latency/utilisation.hpp"

namespace {

using namespace flopwise;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Cost some_work{.macs = 400, .adds = 150, .divides = 50, .bytes_read = 150, .bytes_written = 50};

static_assert(CycleDevice{.hertz = 100, .mac = 2, .divide = 14, .byte_read = 0.5}.seconds(some_work) ==
              (400 * 2 + 150 + 50 * 14 + 150 * 0.5) / 100);
static_assert(roofline_seconds(some_work, {100, 1000}) == 1000.0 / 100);
static_assert(roofline_seconds(some_work, {100, 10}) == 200.0 / 10);

TEST(Utilisation, GivesRatesSharesAndTheLimit) {
  const Utilisation use = utilisation(some_work, 2, {1000, 400});
  EXPECT_EQ(use.flops_per_second, 1000 / 2);
  EXPECT_EQ(use.bytes_per_second, 200 / 2);
  EXPECT_EQ(use.intensity, 1000 / 200);
  EXPECT_EQ(use.share_of_peak, 0.5);
  EXPECT_EQ(use.share_of_bandwidth, 0.25);
  EXPECT_EQ(use.limit, Resource::compute);
  EXPECT_EQ(utilisation(some_work, 2, {1000, 150}).limit, Resource::memory);
  EXPECT_THROW(utilisation(some_work, 0, {1, 1}), Error);
  EXPECT_THROW(utilisation(some_work, 1, {1, 0}), Error);
}

TEST(Agreement, MatchesArithmetic) {
  const std::vector<double> a{1, 2, 3, 4}, b{1, 4, 9, 16}, tied{1, 2, 2, 3};
  EXPECT_DOUBLE_EQ(pearson(a, b), 25 / std::sqrt(5.0 * 129));
  EXPECT_DOUBLE_EQ(spearman(a, b), 1);
  EXPECT_DOUBLE_EQ(spearman(a, tied), 4.5 / std::sqrt(5 * 4.5));
  EXPECT_TRUE(std::isnan(pearson(a, std::vector<double>(4, 1))));
  const Agreement found = agreement(std::vector{1.05, 2.0, 3.6, 2.0}, a);  // errors: 5%, 0, 20%, 50%
  EXPECT_EQ(found.within_10_percent, 0.5);
  EXPECT_NEAR(found.median_error, 0.125, 1e-12);
  EXPECT_EQ(found.worst_error, 0.5);
  EXPECT_THROW(agreement(a, std::vector{1.0}), Error);
}

Device calibrated_device(std::size_t rates = detail::cpu::kernel_terms) {
  Device device{"a \"quoted\" name", {1e11, 2e10}, DeviceMethod::kernels, {8, 2}};
  for (std::size_t i = 0; i < rates; ++i) device.rates.push_back(1e-9 / static_cast<double>(i + 3));
  return device;
}

TEST(DeviceFile, ReplacesTheOldFileWholeOrNotAtAll) {
  namespace fs = std::filesystem;
  const fs::path folder = "device_file", path = folder / "device.json";
  fs::remove_all(folder);
  fs::create_directory(folder);
  const Device fitted{
      "mine", {}, DeviceMethod::timings, {}, std::vector(detail::latency::generic_term_names.size(), 0.1)};
  for (const Device& device : {Device{"sheet", {312e12, 2e12}}, fitted,
                               calibrated_device(detail::cpu::version_1_kernel_terms), calibrated_device()}) {
    save_device(device, path);
    EXPECT_EQ(load_device(path), device);
  }
  // A second name for the old file still shows the old contents: it was replaced, not written over.
  fs::create_hard_link(path, folder / "old.json");
  save_device(fitted, path);
  EXPECT_EQ(load_device(folder / "old.json"), calibrated_device());
  EXPECT_THROW(save_device({"no peaks"}, path), Error);
  EXPECT_EQ(load_device(path), fitted);
  fs::create_directory(folder / "taken");
  EXPECT_THAT([&] { save_device(fitted, folder / "taken"); }, ThrowsMessage<Error>(HasSubstr("cannot write")));
  EXPECT_THAT([&] { load_device(folder / "absent"); }, ThrowsMessage<Error>(HasSubstr("absent: cannot open")));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 3);
}

TEST(DeviceFile, IsWrittenThroughALinkOrIntoAPipe) {
  namespace fs = std::filesystem;
  const fs::path folder = "device_link", link = folder / "link.json", pipe = folder / "pipe";
  fs::remove_all(folder);
  fs::create_directory(folder);
  const Device sheet{"sheet", {312e12, 2e12}};
  save_device(calibrated_device(), folder / "device.json");
  fs::create_symlink("device.json", link);
  save_device(sheet, link);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(load_device(folder / "device.json"), sheet);

  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR), 0);
  const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  save_device(sheet, pipe);
  std::string text(4096, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(read(reader, text.data(), text.size()), 0)));
  close(reader);
  EXPECT_TRUE(fs::is_fifo(pipe));
  EXPECT_EQ(parse_device(text), sheet);
}

TEST(DeviceFile, RefusesADamagedOrNewerOne) {
  const std::string good = device_json(calibrated_device());
  for (const auto& change : std::vector<std::array<std::string, 3>>{
           {"\"format_version\": 2", "\"format_version\": 3", "format version 3"},
           {"\"format_version\": 2", "\"format_version\": \"1\"", "'format_version' is not a whole number"},
           {"\"kernels\"", "\"magic\"", "'method' is not"},
           {"\"lanes\": 8", "\"lanes\": 0", "'lanes' is out of range"},
           {"\"product\": ", "\"product\": -", "'product' is out of range"},
           {"\"tile\"", "\"tiles\"", "'tile' is missing"},
           {"\"resampled\"", "\"other\"", "'resampled' is missing"},
           {"}\n}", "", "cut short"},
           {good, "[]", "'format_version' is missing"},
       }) {
    const std::string bad = std::string(good).replace(good.find(change[0]), change[0].size(), change[1]);
    EXPECT_THAT([&] { parse_device(bad); }, ThrowsMessage<Error>(HasSubstr(change[2])));
  }
}

TEST(DeviceFile, HasPeaksByTypeFromVersion2) {
  const auto sheet = [](int version, const std::string& more) {
    return parse_device(
        R"({"name": "chip", "method": "roofline", "peak_flops": 10, "bandwidth": 5, "format_version": )" +
        std::to_string(version) + more + '}');
  };
  const Device typed{
      .name = "chip", .roofline = {10, 5}, .peaks = {{ElementType::int8, 40}, {ElementType::bfloat16, 20}}};
  EXPECT_EQ(sheet(2, R"(, "peaks": {"int8": 40, "bfloat16": 20})"), typed);
  EXPECT_EQ(parse_device(device_json(typed)), typed);
  EXPECT_EQ(sheet(1, R"(, "comment": "any key")"), (Device{"chip", {10, 5}}));
  // So that a release which knows only version 1 opens all that it can, and no more.
  EXPECT_THAT(device_json(typed), HasSubstr("\"format_version\": 2"));
  EXPECT_THAT(device_json(sheet(2, "")), HasSubstr("\"format_version\": 1"));

  EXPECT_THAT([&] { sheet(1, R"(, "peaks": {"int8": 40})"); },
              ThrowsMessage<Error>(HasSubstr("need \"format_version\": 2")));
  for (const auto& bad : {std::pair(R"(, "peak": {"int8": 40})", "the method roofline has no 'peak'"),
                          {R"(, "peaks": [40])", "'peaks' is not an object"},
                          {R"(, "peaks": {"fp16": 40})", "'fp16' in 'peaks' is no element type"},
                          {R"(, "peaks": {"int8": 0})", "'int8' is out of range"},
                          {R"(, "peaks": {"int8": "40T"})", "'int8' is not a number"}})
    EXPECT_THAT([&] { sheet(2, bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  Device calibrated = calibrated_device();
  calibrated.peaks = typed.peaks;
  EXPECT_THROW(device_json(calibrated), Error);
}

}  // namespace
