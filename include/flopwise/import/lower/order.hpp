#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

/// Which nodes of a file each node reads, as one flat list.
class Dependencies {
 public:
  /// Starts the next node; they are numbered from 0.
  void add_node() { ends_.push_back(producers_.size()); }
  /// The node last started reads from `producer`, which may come later.
  void add_producer(std::size_t producer) {
    producers_.push_back(producer);
    ++ends_.back();
  }
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] std::span<const std::size_t> producers(std::size_t node) const {
    const std::size_t start = node == 0 ? 0 : ends_[node - 1];
    return std::span(producers_).subspan(start, ends_[node] - start);
  }

 private:
  std::vector<std::size_t> producers_, ends_;
};

/// Names a node for a message.
using NodeNamer = std::function<std::string(std::size_t)>;

/// The `roots` and all that feeds them, producers first, in linear time and without recursion. Refuses a cycle.
inline std::vector<std::size_t> producers_first(const Dependencies& graph, std::span<const std::size_t> roots,
                                                const NodeNamer& name_of) {
  enum class Mark : std::uint8_t { unseen, open, done };
  std::vector<Mark> marks(graph.size(), Mark::unseen);
  std::vector<std::size_t> order;
  std::vector<std::pair<std::size_t, std::size_t>> path;  // a node, and how many of its producers have been visited
  const auto visit = [&](std::size_t node) {
    if (marks[node] == Mark::open) refuse_file("the graph has a cycle through node " + in_quotes(name_of(node)));
    if (marks[node] == Mark::done) return;
    marks[node] = Mark::open;
    path.emplace_back(node, 0);
  };
  for (const std::size_t root : roots) {
    visit(root);
    while (!path.empty()) {
      const auto [node, visited] = path.back();
      if (const auto producers = graph.producers(node); visited < producers.size()) {
        ++path.back().second;
        visit(producers[visited]);
      } else {
        marks[node] = Mark::done;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

/// Every node in an order that can run. A sorted file keeps its order, on which peak memory depends.
inline std::vector<std::size_t> execution_order(const Dependencies& graph, const NodeNamer& name_of) {
  std::vector<std::size_t> all(graph.size());
  for (std::size_t node = 0; node < all.size(); ++node) all[node] = node;
  return producers_first(graph, all, name_of);
}

/// The same for only the `roots` and what feeds them.
inline std::vector<std::size_t> execution_order(const Dependencies& graph, std::span<const std::size_t> roots,
                                                const NodeNamer& name_of) {
  std::vector<bool> needed(graph.size());
  for (const std::size_t node : producers_first(graph, roots, name_of)) needed[node] = true;
  std::vector<std::size_t> kept;
  for (std::size_t node = 0; node < needed.size(); ++node)
    if (needed[node]) kept.push_back(node);
  return producers_first(graph, kept, name_of);
}

}  // namespace flopwise::detail
