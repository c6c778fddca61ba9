// The rows of each view, in order and narrowed as the options say.
#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/report/content.hpp"
#include "flopwise/report/upstream.hpp"

namespace flopwise::detail {

struct ReportRow {
  std::string name{};
  Figures figures{};
  NodeId first = no_id;  // of the nodes that it sums
  NodeId last = 0;
  TensorId weight = no_id;      // in the weights view
  std::size_t depth = 0;        // how many scopes it is in; a scope is in itself
  std::size_t own_name_at = 0;  // in the scope view, where the path's last part starts
  Figure running_flops{};       // of the rows so far in the op and code views; of all upstream in the graph view

  void add(const Figures& more, NodeId first_node, NodeId last_node) {
    figures += more;
    first = std::min(first, first_node);
    last = std::max(last, last_node);
  }
};

using ReportRows = std::vector<ReportRow>;

inline bool lists_nodes(View view) { return view == View::layer || view == View::graph; }
inline bool groups_nodes(View view) { return view == View::op || view == View::code; }

inline bool sorts_before(SortBy key, const ReportRow& a, const ReportRow& b) {
  const auto weights = [](const ReportRow& row) {
    return std::pair(row.figures.cost.params, row.figures.cost.buffers);
  };
  const auto bytes = [](const ReportRow& row) {
    return std::pair(row.figures.traffic().value, row.figures.cost.weight_bytes);
  };
  switch (key) {
    case SortBy::flops: return a.figures.flops > b.figures.flops;
    case SortBy::macs: return a.figures.cost.macs > b.figures.cost.macs;
    case SortBy::params: return weights(a) > weights(b);
    case SortBy::bytes: return bytes(a) > bytes(b);
    case SortBy::name: return a.name < b.name;
    case SortBy::order: break;
  }
  return a.first < b.first;
}

// Rows are large, so their positions are sorted instead. Ties keep their order.
inline void sort_positions(std::vector<std::size_t>& positions, const ReportRows& rows, SortBy key) {
  std::sort(positions.begin(), positions.end(), [&](std::size_t a, std::size_t b) {
    return sorts_before(key, rows[a], rows[b]) || (a < b && !sorts_before(key, rows[b], rows[a]));
  });
}

inline ReportRows sorted_rows(ReportRows rows, SortBy key) {
  if (key == SortBy::order) return rows;
  std::vector<std::size_t> positions(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) positions[i] = i;
  sort_positions(positions, rows, key);
  ReportRows sorted;
  sorted.reserve(rows.size());
  for (const std::size_t i : positions) sorted.push_back(std::move(rows[i]));
  return sorted;
}

inline std::string source_line_of(const Node& node) {
  return node.where.line == 0 ? "(no source line)" : node.where.file + (':' + std::to_string(node.where.line));
}

inline ReportRows grouped_rows(const ReportContent& content, View view) {
  ReportRows rows;
  std::unordered_map<std::string, std::size_t> positions;
  for (const NodeId id : content.listed()) {
    const Node& node = content.node(id);
    const auto [entry, added] =
        positions.try_emplace(view == View::op ? std::string(node.op_name()) : source_line_of(node), rows.size());
    if (added) rows.push_back({.name = entry->first});
    rows[entry->second].add(content.figures_of(id), id, id);
  }
  return rows;
}

inline ReportRows layer_rows(const ReportContent& content) {
  ReportRows rows;
  rows.reserve(content.listed().size());
  for (const NodeId id : content.listed()) {
    const Node& node = content.node(id);
    rows.push_back({node.name, content.figures_of(id), id, id, no_id, content.depth_of(node.scope)});
  }
  return rows;
}

inline ReportRows data_flow_rows(const ReportContent& content) {
  ReportRows rows = layer_rows(content);
  std::vector<Count> flops(content.graph().nodes().size());
  std::vector<Count> gaps(flops.size());
  for (const ReportRow& row : rows) {
    flops[row.first] = row.figures.flops;
    gaps[row.first] = row.figures.without_flops;
  }
  flops = upstream_sums(content.graph(), flops);
  if (content.total().without_flops > 0) gaps = upstream_sums(content.graph(), gaps);
  for (ReportRow& row : rows)
    row.running_flops = {flops[row.first] / content.samples(),
                         gaps[row.first] == 0 ? Known::exactly : content.with_gaps()};
  return rows;
}

// Each weight is listed at the node that is charged for it; `nodes` counts those that use it.
inline ReportRows weight_rows(const ReportContent& content) {
  const Graph& graph = content.graph();
  ReportRows rows;
  std::unordered_map<TensorId, std::size_t> positions;
  for (const NodeId id : content.listed()) {
    if (content.node(id).setup) continue;
    content.node(id).for_each_source([&](TensorId source) {
      const TensorId stored = graph.tensor(source).storage;
      const GraphTensor& weight = graph.tensor(stored);
      if (weight.is_weight() && weight.owner == id && positions.try_emplace(stored, rows.size()).second) {
        rows.push_back({weight.name, {}, id, id, stored, content.depth_of(content.node(id).scope)});
        Cost& cost = rows.back().figures.cost;
        (weight.role == Role::parameter ? cost.params : cost.buffers) = weight.charged_elements();
        cost.weight_bytes = weight.bytes();
      }
      const auto entry = positions.find(stored);
      if (entry != positions.end() && !content.node(id).op.aliases()) ++rows[entry->second].figures.nodes;
    });
  }
  return rows;
}

// Each scope before those inside it. Nodes that stand beside inner scopes get a row too, so that every level adds up.
inline ReportRows scope_rows(const ReportContent& content, SortBy key) {
  const std::vector<Scope>& scopes = content.graph().scopes();
  ReportRows rows(scopes.size());  // at first of each scope's own nodes
  for (const NodeId id : content.listed()) rows[content.node(id).scope].add(content.figures_of(id), id, id);
  const auto name_row = [&](ReportRow& row, ScopeId parent, const std::string& own_name) {
    row.name = parent == 0 ? own_name : scopes[parent].path + '/' + own_name;
    row.own_name_at = row.name.size() - own_name.size();
    row.depth = content.depth_of(parent) + 1;
  };

  std::vector<std::vector<std::size_t>> inner(scopes.size());
  for (ScopeId id = scopes.size(); id-- > 0;) {
    if (rows[id].figures.nodes > 0 && (id == 0 || !inner[id].empty())) {
      ReportRow own = std::exchange(rows[id], {});
      name_row(own, id, "(own layers)");
      inner[id].push_back(rows.size());
      rows.push_back(std::move(own));
    }
    for (const std::size_t part : inner[id]) rows[id].add(rows[part].figures, rows[part].first, rows[part].last);
    sort_positions(inner[id], rows, key);
    if (id == 0 || rows[id].figures.nodes == 0) continue;
    name_row(rows[id], scopes[id].parent, scopes[id].name);
    inner[scopes[id].parent].push_back(id);
  }

  ReportRows tree;
  std::vector<std::size_t> pending(inner[0].rbegin(), inner[0].rend());
  while (!pending.empty()) {
    const std::size_t next = pending.back();
    pending.pop_back();
    tree.push_back(std::move(rows[next]));
    if (next < inner.size()) pending.insert(pending.end(), inner[next].rbegin(), inner[next].rend());
  }
  return tree;
}

// Sorted and divided by the samples, with none hidden.
inline ReportRows all_rows(const ReportContent& content, View view) {
  const SortBy key = content.options().sort.value_or(groups_nodes(view) ? SortBy::flops : SortBy::order);
  ReportRows rows = view == View::scope     ? scope_rows(content, key)
                    : view == View::layer   ? sorted_rows(layer_rows(content), key)
                    : view == View::graph   ? sorted_rows(data_flow_rows(content), key)
                    : view == View::weights ? sorted_rows(weight_rows(content), key)
                                            : sorted_rows(grouped_rows(content, view), key);
  Figures so_far;
  for (ReportRow& row : rows) {
    if (groups_nodes(view)) row.running_flops = (so_far += row.figures).for_one_of(content.samples()).forward();
    if (content.samples() != 1) row.figures = row.figures.for_one_of(content.samples());
  }
  return rows;
}

// A row whose FLOPs are not all known may be over any threshold, and so stays. A weight goes with its layer.
inline bool is_hidden(const ReportContent& content, const ReportRow& row) {
  const ReportOptions& options = content.options();
  if (options.depth && row.depth > *options.depth) return true;
  if (options.min_flops <= 0) return false;
  const Figures figures =
      row.weight == no_id ? row.figures : content.figures_of(row.first).for_one_of(content.samples());
  return figures.without_flops == 0 && figures.flops < options.min_flops;
}

inline ReportRows shown_rows(const ReportContent& content, View view) {
  ReportRows rows = all_rows(content, view);
  std::erase_if(rows, [&](const ReportRow& row) { return is_hidden(content, row); });
  return rows;
}

// The tensors that enter a row's first node and leave its last. Ops and source lines are scattered, and have none.
inline std::span<const TensorId> row_inputs(const ReportContent& content, View view, const ReportRow& row) {
  if (groups_nodes(view) || view == View::weights) return {};
  return content.node(row.first).inputs;
}

inline std::span<const TensorId> row_outputs(const ReportContent& content, View view, const ReportRow& row) {
  if (groups_nodes(view)) return {};
  if (view == View::weights) return {&row.weight, 1};
  return content.node(row.last).outputs;
}

// "1x64x56x56 1x64x56x56", with "?" for a shape that is not known.
inline std::string shapes_text(const Graph& graph, std::span<const TensorId> tensors) {
  std::string text;
  for (const TensorId id : tensors)
    text.append(text.empty() ? "" : " ").append(graph.tensor(id).known ? to_string(graph.tensor(id).spec.shape) : "?");
  return text;
}

}  // namespace flopwise::detail
