// Counts the CIFAR-10 network of all 15,625 cells of NAS-Bench-201, each wired at run time. A `none` edge gives
// zeros, so work that feeds only such edges never reaches the output: it is shown apart.
//
//   nas_bench_201 [N]    takes every Nth cell
#include <flopwise/flopwise.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

using namespace flopwise;

enum Edge : std::size_t { none, skip_connect, conv_1x1, conv_3x3, avg_pool_3x3 };
constexpr std::array edge_names{"none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3"};
constexpr std::size_t cell_count = 15'625;

constexpr auto relu_conv_norm(Dim width, int kernel, int stride = 1) {
  return Sequential{ReLU{}, Conv2D(width, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}),
                    BatchNorm{}};
}

// Four nodes, each the sum of one edge from every earlier node. The edges are the digits of `code` in base 5.
struct Wiring {
  std::size_t code = 0;

  [[nodiscard]] Edge edge(std::size_t from, std::size_t to) const {
    std::size_t digits = code;
    for (std::size_t place = to * (to - 1) / 2 + from; place > 0; --place) digits /= edge_names.size();
    return static_cast<Edge>(digits % edge_names.size());
  }

  template <TensorHandle X>
  static X along(Edge edge, const X& x) {
    switch (edge) {
      case none: return x | ZerosLike{};
      case skip_connect: return x;
      case avg_pool_3x3: return x | AvgPool2D(3, {.stride = 1, .padding = 1});
      default: return x | relu_conv_norm(x.shape()[1], edge == conv_3x3 ? 3 : 1);
    }
  }

  template <TensorHandle X>
  X operator()(const X& x) const {
    std::array<X, 4> nodes{x};
    for (std::size_t to = 1; to < nodes.size(); ++to) {
      for (std::size_t from = 0; from < to; ++from) {
        const X term = along(edge(from, to), nodes[from]);
        nodes[to] = from == 0 ? term : nodes[to] + term;
      }
    }
    return nodes.back();
  }

  // Nothing is cut off unless the input, or a node on the way, reaches the output through no edge.
  [[nodiscard]] bool may_cut() const { return edge(0, 3) == none || edge(1, 3) == none || edge(2, 3) == none; }

  // The benchmark's own notation.
  [[nodiscard]] std::string notation() const {
    std::string text;
    for (std::size_t to = 1; to < 4; ++to) {
      text += to == 1 ? "|" : "+|";
      for (std::size_t from = 0; from < to; ++from)
        text.append(edge_names[edge(from, to)]).append("~").append(std::to_string(from)).append("|");
    }
    return text;
  }
};

auto network(Wiring cell) {
  return [cell](auto x) {
    x = x | Conv2D(16, 3, {.padding = 1, .bias = false}) | BatchNorm{} | repeat(5, cell);
    for (const int width : {32, 64}) {
      const auto shortcut = x | AvgPool2D(2) | Conv2D(width, 1, {.bias = false});
      x = (shortcut + (x | relu_conv_norm(width, 3, 2) | relu_conv_norm(width, 3))) | repeat(5, cell);
    }
    return x | BatchNorm{} | ReLU{} | GlobalAvgPool{} | Flatten{} | Linear(10);
  };
}

struct Row {
  Wiring cell;
  Cost all;
  Count cut_macs = 0;
};

void print(const char* label, const Row& row) {
  std::printf("%-14s %8.2f %8.2f %9.0f  %s\n", label, (row.all.macs - row.cut_macs).to_double() / 1e6,
              row.cut_macs.to_double() / 1e6, row.all.params.to_double(), row.cell.notation().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  const std::size_t step = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  if (step < 1 || step > cell_count) {
    std::fprintf(stderr, "nas_bench_201: the argument is a step from 1 to %zu\n", cell_count);
    return 2;
  }
  constexpr Shape input{1, 3, 32, 32};
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  std::vector<Row> rows;
  for (Wiring cell; cell.code < cell_count; cell.code += step) rows.push_back({cell, cost(network(cell), input)});
  const auto counted = Clock::now();

  // Only a graph knows what feeds the output.
  double traced = 0;
  for (Row& row : rows) {
    if (!row.cell.may_cut()) continue;
    row.cut_macs = row.all.macs - trace(network(row.cell), input).pruned().total().macs;
    ++traced;
  }
  const std::chrono::duration<double> counting = counted - start;
  const std::chrono::duration<double> tracing = Clock::now() - counted;

  const auto cut = std::ranges::count_if(rows, [](const Row& row) { return row.cut_macs > 0; });
  std::printf("%zu cells; in %td of them, none edges cut MACs off from the output.\n\n", rows.size(), cut);
  std::printf("                 M MACs  cut off    params  cell\n");
  print("most cut off", std::ranges::max(rows, {}, &Row::cut_macs));
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.all.macs - row.cut_macs; });
  print("cheapest", rows.front());
  print("median", rows[rows.size() / 2]);
  print("dearest", rows.back());
  std::printf("\n%.0f candidates a second counted, %.0f traced and pruned\n",
              static_cast<double>(rows.size()) / counting.count(), traced / tracing.count());
}
