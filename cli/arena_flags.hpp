// The flags that ask for an arena, which count, diff and export share.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/report/options.hpp"

namespace flopwise::cli {

/// The flags as they were typed. An empty text is a flag that was not given.
class ArenaFlags {
 public:
  void add_to(CLI::App& app) {
    const auto& planners = detail::planner_names;
    add_choice(
        app, "--arena", planner_, {planners.begin(), planners.end()},
        "Give each activation an offset in one block of memory. With best that is flopwise's own plan, and with "
        "tflite-micro the plan that TensorFlow Lite Micro makes. The arena replaces the peak in the total memory.")
        ->group("Arena");
    app.add_option("--arena-alignment", alignment_,
                   "The alignment of each offset and size in bytes, which is a power of two. The default is 16.")
        ->type_name("N")
        ->group("Arena");
  }

  [[nodiscard]] bool given() const { return !planner_.empty() || !alignment_.empty(); }

  /// The flags, read. Without `--arena`, the planner is our own. No compiler has to repeat its search, so it is
  /// thorough.
  [[nodiscard]] ArenaOptions options() const {
    ArenaOptions options{.thorough = true};
    if (!planner_.empty()) options.planner = named<ArenaPlanner>(detail::planner_names, planner_, "--arena");
    if (!alignment_.empty()) options.alignment = parse_size(alignment_, "--arena-alignment");
    if (!std::has_single_bit(static_cast<std::uint64_t>(options.alignment)))
      throw UsageError("--arena-alignment must be a power of two, and not " + alignment_);
    return options;
  }

 private:
  std::string planner_;
  std::string alignment_;
};

}  // namespace flopwise::cli
