// An arena in the words and rows that the formats share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

#include "flopwise/model/arena_needs.hpp"
#include "flopwise/report/options.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail {

inline constexpr const char* arena_omissions =
    "Micro's arena is its tensors and its reference kernels' scratch. The array on the board must also hold state and "
    "the interpreter's own bookkeeping, and optimized kernels such as CMSIS-NN's ask for other scratch.";

inline std::string moment_name(const GraphArena& arena, Dim moment) {
  const bool named = moment >= 0 && moment < std::ssize(arena.moments);
  return named ? arena.moments[static_cast<std::size_t>(moment)] : "before the run";
}

// "18,432 bytes (25.0%)", or "nothing"
inline std::string saving_text(Dim from, Dim to) {
  return from <= to ? "nothing" : with_commas(from - to) + " bytes (" + percent(from - to, from) + ')';
}

// The places of the blocks, in the order in which they come alive.
inline std::vector<std::size_t> blocks_by_birth(const GraphArena& arena) {
  std::vector<std::size_t> order(arena.blocks.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return arena.blocks[a].first != arena.blocks[b].first ? arena.blocks[a].first < arena.blocks[b].first : a < b;
  });
  return order;
}

// Offsets are of use only in full, so every format has them exactly.
inline TextTable arena_table(const GraphArena& arena, Format format) {
  const auto title = [&](const char* word, const char* key) { return format == Format::table ? word : key; };
  const auto number = [&](Dim value) { return format == Format::csv ? std::to_string(value) : with_commas(value); };
  TextTable table({{title("Block", "name"), CellKind::text},
                   {title("Kind", "kind"), CellKind::text},
                   {title("Offset", "offset")},
                   {title("Bytes", "bytes")},
                   {title("First", "first")},
                   {title("Last", "last")}});
  for (const std::size_t at : blocks_by_birth(arena)) {
    const ArenaBlock& block = arena.blocks[at];
    const std::string& name = arena.labels[at].name;
    table.add_row({format == Format::table ? abridged(name, 70) : name, block.scratch ? "scratch" : "tensor",
                   number(block.offset), number(block.bytes), std::to_string(block.first), std::to_string(block.last)});
  }
  return table;
}

}  // namespace flopwise::detail
