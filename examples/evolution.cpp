// Evolutionary search, on all cores, for a MobileNet that keeps a microcontroller's limits on MACs, memory, latency,
// bit-operations and energy. It writes the Pareto front as CSV and as a plot, and the winner as ONNX.
// The same seed gives the same networks with any number of threads. The objective is a proxy, not accuracy.
//
//   evolution [--seed N] [--threads N] [--generations N] [--children N] [--milliseconds N] [--device FILE] [--out
//   FOLDER]
#include "evolution.hpp"

#include <flopwise/export.hpp>
#include <flopwise/import/device.hpp>
#include <flopwise/report/scatter.hpp>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

namespace {

using namespace evolution;

std::size_t number(const std::string& text) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) throw Error('"' + text + "\" is not a whole number");
  return value;
}

Settings read_settings(const std::vector<std::string>& words, std::filesystem::path& folder) {
  Settings settings{.threads = std::max(std::thread::hardware_concurrency(), 1U)};
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    if (i + 1 == words.size()) throw Error(flag + " needs a value");
    if (flag == "--seed")
      settings.seed = number(words[i + 1]);
    else if (flag == "--threads")
      settings.threads = std::max<std::size_t>(number(words[i + 1]), 1);
    else if (flag == "--generations")
      settings.generations = number(words[i + 1]);
    else if (flag == "--children")
      settings.children = number(words[i + 1]);
    else if (flag == "--milliseconds")
      settings.seconds = static_cast<double>(number(words[i + 1])) / 1e3;
    else if (flag == "--device")
      settings.device = load_device(words[i + 1]);
    else if (flag == "--out")
      folder = words[i + 1];
    else
      throw Error("there is no flag " + flag);
  }
  return settings;
}

// A network of the front with all its figures, worked out again without the memo.
struct Row {
  Candidate candidate;
  Limits::Check check;
};

// As in "k3e6h4": kernel, expansion, r for ReLU6 or h for hard swish, and the bits of a weight. A space ends a stage.
std::string blocks_of(const Genome& genome) {
  std::ostringstream text;
  for (const Stage& stage : genome.stages)
    for (std::size_t b = 0; b < stage.depth; ++b) {
      const Block& block = stage.blocks[b];
      if (text.tellp() > 0) text << (b == 0 ? ' ' : '-');
      text << 'k' << block.kernel << 'e' << block.expansion << (block.activation == Unary::relu6 ? 'r' : 'h')
           << bit_size(block.weights);
    }
  return text.str();
}

void print(const Row& row) {
  const auto [seconds, bit_operations, joules] = row.check.values;
  std::printf("%6.1f %6.1f %6.0f %5.0f %5.1f %6.2f %5.0f %5d\n", row.candidate.score,
              row.check.cost.macs.to_double() / 1e6, row.check.cost.weight_bytes.to_double() / 1024,
              row.check.peak_memory.value_or(0).to_double() / 1024, seconds * 1e3, bit_operations.to_double() / 1e9,
              joules * 1e6, row.candidate.genome.side);
}

std::string as_csv(const std::vector<Row>& rows) {
  std::ostringstream csv;
  csv << "score,macs,weight_bytes,peak_memory,seconds,bit_operations,joules,side,blocks\n";
  for (const auto& [candidate, check] : rows) {
    const auto [seconds, bit_operations, joules] = check.values;
    csv << candidate.score << ',' << check.cost.macs << ',' << check.cost.weight_bytes << ','
        << check.peak_memory.value_or(0) << ',' << seconds << ',' << bit_operations << ',' << joules << ','
        << candidate.genome.side << ',' << blocks_of(candidate.genome) << '\n';
  }
  return csv.str();
}

std::string as_plot(const std::vector<Row>& rows) {
  std::vector<PlotPoint> points;
  for (const auto& [candidate, check] : rows)
    points.push_back({check.cost.macs.to_double(), candidate.score, "side " + std::to_string(candidate.genome.side),
                      blocks_of(candidate.genome)});
  return scatter_svg(points, {.title = "The best score for each number of MACs",
                              .subtitle = "The score is a proxy, not accuracy.",
                              .x = "MACs",
                              .y = "Score"});
}

void write(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw Error("cannot write " + path.string());
}

void print_limits(const Settings& settings) {
  const auto kib = [](const std::optional<Count>& bytes) { return bytes.value_or(0).to_double() / 1024; };
  const Budget& budget = settings.budget;
  std::printf("Limits: %.0f M MACs, %.1f G bit-operations, %.0f uJ, %.0f ms %s,\n",
              budget.macs.value_or(0).to_double() / 1e6, settings.bit_operations.to_double() / 1e9,
              settings.joules * 1e6, settings.seconds * 1e3,
              settings.device.method == DeviceMethod::roofline ? "(a lower bound from a data sheet)" : "(predicted)");
  std::printf("%.0f KiB of flash, %.0f KiB of SRAM, %.0f KiB in all\n\n", kib(budget.weight_bytes),
              kib(budget.peak_memory), kib(budget.total_memory));
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path folder = "evolution-results";
  const Settings settings = read_settings({argv + 1, argv + argc}, folder);
  std::filesystem::create_directories(folder);
  const auto start = std::chrono::steady_clock::now();
  const Front front = search(settings);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (front.empty()) throw Error("no candidate keeps the limits");

  const Limits limits = limits_of(settings);
  std::vector<Row> rows;
  for (const auto& [scores, candidate] : front)
    rows.push_back({candidate, *check_budget(limits, network(candidate.genome), image(candidate.genome))});
  const Genome& winner = rows.back().candidate.genome;
  write(folder / "front.csv", as_csv(rows));
  write(folder / "front.svg", as_plot(rows));
  const ExportSummary exported =
      export_onnx(trace(network(winner), image(winner)), folder / "winner.onnx", {.open_batch = true});

  print_limits(settings);
  std::printf("From a Pareto front of %zu networks. The score is a proxy, not accuracy.\n", rows.size());
  std::printf(" score  MMACs  flash  SRAM    ms  GBOPs    uJ  side\n");
  const std::size_t shown = std::min<std::size_t>(rows.size(), 8);
  for (std::size_t row = 1; row <= shown; ++row) print(rows[row * rows.size() / shown - 1]);
  std::printf("\nThe winner: %s\n", blocks_of(winner).c_str());
  std::printf("Wrote front.csv, front.svg and winner.onnx to %s\n", folder.string().c_str());
  for (const std::string& note : exported.notes) std::printf("  %s\n", note.c_str());
  const std::size_t candidates = settings.generations * settings.children;
  std::printf("\n%zu candidates, %.0f a second, threads: %zu\n", candidates,
              static_cast<double>(candidates) / elapsed.count(), settings.threads);
} catch (const std::exception& error) {
  std::fprintf(stderr, "evolution: %s\n", error.what());
  return 1;
}
