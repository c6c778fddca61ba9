// The graph for Graphviz: clustered by scope, shaded by FLOPs.
#pragma once

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/report/summary.hpp"

namespace flopwise::detail {

// A quoted label of centred lines. Graphviz reads backslashes and entities in it, and refuses a very long one.
inline std::string dot_label(const std::vector<std::string>& lines) {
  constexpr std::size_t longest = 160;
  std::string label = "\"";
  for (const std::string& line : lines) {
    std::string kept;
    for_each_character(line, [&](Character /*character*/, std::string_view bytes) {
      if (kept.size() < longest) kept += bytes;
    });
    if (label.size() > 1) label += "\\n";
    for (const char letter : backslashed(kept, "\\\"")) label += letter == '&' ? "&amp;" : std::string(1, letter);
    if (kept.size() < line.size()) label += "...";
  }
  return label + '"';
}

class DotWriter {
 public:
  DotWriter(std::ostream& out, const ReportContent& content)
      : out_(out),
        content_(content),
        graph_(content.graph()),
        box_of_(graph_.nodes().size(), no_id),
        boxes_in_(graph_.scopes().size()),
        scopes_in_(graph_.scopes().size()) {
    make_boxes();
  }

  void write() {
    std::vector<std::string> title{graph_.name(), content_.total().forward().shown(readable_count) + " FLOPs (" +
                                                      convention_meaning(content_.options().convention) + ')'};
    if (!content_.total().complete()) title.push_back("Incomplete: " + incomplete_headline(content_));
    for (const std::string& note : readable_notes(report_notes(content_)))
      if (title.size() < 12) title.push_back(note);
    out_ << "digraph model {\n  graph [fontname=Helvetica, labelloc=t, label=" << dot_label(title) << "];\n"
         << "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", color=\"#666666\"];\n"
         << "  edge [color=\"#666666\"];\n";
    write_contents(0, "  ");
    write_edges();
    out_ << "}\n";
  }

 private:
  // Graphviz's parser and layout recurse into clusters.
  static constexpr std::size_t deepest = 32;

  // One node, or with `whole_scope` all the nodes of a scope at the depth limit.
  struct Box {
    ReportRow row;
    ScopeId scope = 0;
    bool whole_scope = false;
    bool shown = true;
  };

  void make_boxes() {
    const std::vector<Scope>& scopes = graph_.scopes();
    const std::size_t limit = std::clamp(content_.options().depth.value_or(deepest), std::size_t{1}, deepest);
    std::vector<ScopeId> closed(scopes.size(), no_id);  // the scope at the limit that each one lies in
    for (ScopeId id = 1; id < scopes.size(); ++id)
      closed[id] = content_.depth_of(id) == limit ? id : closed[scopes[id].parent];
    std::vector<std::size_t> box_of_scope(scopes.size(), no_id);
    for (const NodeId id : content_.listed()) {
      const ScopeId whole = closed[content_.node(id).scope];
      if (whole == no_id) {
        boxes_.push_back({{.name = content_.node(id).name}, content_.node(id).scope});
      } else if (box_of_scope[whole] == no_id) {
        box_of_scope[whole] = boxes_.size();
        boxes_.push_back({{.name = scopes[whole].name}, scopes[whole].parent, true});
      }
      box_of_[id] = whole == no_id ? boxes_.size() - 1 : box_of_scope[whole];
      boxes_[box_of_[id]].row.add(content_.figures_of(id), id, id);
    }
    for (std::size_t i = 0; i < boxes_.size(); ++i) {
      Box& box = boxes_[i];
      box.row.figures = box.row.figures.for_one_of(content_.samples());
      box.shown = !is_hidden(content_, box.row);
      if (box.shown) boxes_in_[box.scope].push_back(i);
      dearest_ = std::max(dearest_, box.row.figures.flops);
    }
    for (ScopeId id = scopes.size(); id-- > 1;)
      if (!boxes_in_[id].empty() || !scopes_in_[id].empty()) scopes_in_[scopes[id].parent].push_back(id);
  }

  // From white to orange. The square root keeps the middle ranks apart from the free ones.
  [[nodiscard]] std::string shade(Count flops) const {
    const double heat = dearest_ > 0 ? std::sqrt(flops.to_double() / dearest_.to_double()) : 0;
    const auto channel = [&](double hottest) {
      return hex_digits(static_cast<char32_t>(255 - heat * (255 - hottest)), 2);
    };
    return '#' + channel(240) + channel(120) + channel(50);
  }

  void write_box(std::size_t index, const std::string& indent) {
    const Box& box = boxes_[index];
    const Figures& figures = box.row.figures;
    const Node& last = content_.node(box.row.last);
    const std::string prefix = graph_.scopes()[box.scope].path + '/';
    const std::string name =
        box.row.name.substr(!box.whole_scope && box.row.name.starts_with(prefix) ? prefix.size() : 0);
    const std::string kind = box.whole_scope ? counted_noun(figures.nodes, "node") : std::string(last.op_name());
    const std::string label =
        dot_label({name.starts_with(kind) ? name : name + " (" + kind + ')', shapes_text(graph_, last.outputs),
                   figures.forward().shown(readable_count) + " FLOPs"});
    out_ << indent << 'n' << std::to_string(index) << " [label=" << label << ", fillcolor=\"" << shade(figures.flops)
         << '"' << (figures.complete() ? "" : ", color=red, penwidth=2") << "];\n";
  }

  void write_contents(ScopeId scope, const std::string& indent) {
    for (const std::size_t box : boxes_in_[scope]) write_box(box, indent);
    for (auto inner = scopes_in_[scope].rbegin(); inner != scopes_in_[scope].rend(); ++inner) {
      out_ << indent << "subgraph cluster_" << std::to_string(*inner) << " {\n"
           << indent << "  graph [labeljust=l, style=rounded, color=\"#aaaaaa\", label="
           << dot_label({graph_.scopes()[*inner].name}) << "];\n";
      write_contents(*inner, indent + "  ");
      out_ << indent << "}\n";
    }
  }

  // Where data comes from: boxes, after them inputs, and after those bundles. A bundle stands for a long list of
  // others, which would otherwise be copied at each node that is not drawn.
  class Bundles {
   public:
    explicit Bundles(std::size_t first) : first_(first) {}

    std::vector<std::size_t> shortened(std::vector<std::size_t> origins) {
      constexpr std::size_t longest = 16;
      if (origins.size() <= longest) return origins;
      bundles_.push_back({std::move(origins)});
      return {first_ + bundles_.size() - 1};
    }

    // The boxes and inputs behind some origins. A bundle is opened only once for each reader.
    std::vector<std::size_t> opened(std::vector<std::size_t> pending, NodeId reader) {
      std::vector<std::size_t> drawn;
      while (!pending.empty()) {
        const std::size_t origin = pending.back();
        pending.pop_back();
        if (origin < first_)
          drawn.push_back(origin);
        else if (Bundle& bundle = bundles_[origin - first_]; std::exchange(bundle.last_reader, reader) != reader)
          pending.insert(pending.end(), bundle.origins.begin(), bundle.origins.end());
      }
      return drawn;
    }

   private:
    struct Bundle {
      std::vector<std::size_t> origins;
      NodeId last_reader = no_id;
    };
    std::size_t first_;
    std::vector<Bundle> bundles_;
  };

  // Data that flows through a node that is not drawn goes on to the next one that is. Shapes do not flow.
  void write_edges() {
    std::vector<std::vector<std::size_t>> origins(graph_.tensors().size());
    std::size_t next_box = boxes_.size();
    for (const Port& port : graph_.inputs()) {
      out_ << "  n" << std::to_string(next_box)
           << " [shape=ellipse, style=solid, label=" << dot_label({port.name, shapes_text(graph_, {&port.tensor, 1})})
           << "];\n";
      origins[port.tensor] = {next_box++};
    }
    Bundles bundles(next_box);
    std::vector<std::pair<std::size_t, std::size_t>> edges;
    for (NodeId id = 0; id < box_of_.size(); ++id) {
      const Node& node = content_.node(id);
      std::vector<std::size_t> from;
      node.for_each_source(
          [&](TensorId source) { from.insert(from.end(), origins[source].begin(), origins[source].end()); });
      remove_repeats(from);
      if (const std::size_t box = box_of_[id]; box != no_id && boxes_[box].shown) {
        for (const std::size_t origin : bundles.opened(from, id))
          if (origin != box) edges.emplace_back(origin, box);
        from = {box};
      } else if (node.folded()) {
        from.clear();
      }
      from = bundles.shortened(std::move(from));
      for (const TensorId output : node.outputs) origins[output] = from;
    }
    remove_repeats(edges);
    for (const auto& [from, to] : edges)
      out_ << "  n" << std::to_string(from) << " -> n" << std::to_string(to) << ";\n";
  }

  template <class T>
  static void remove_repeats(std::vector<T>& list) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }

  std::ostream& out_;
  const ReportContent& content_;
  const Graph& graph_;
  std::vector<Box> boxes_;
  std::vector<std::size_t> box_of_;  // by node
  std::vector<std::vector<std::size_t>> boxes_in_;
  std::vector<std::vector<ScopeId>> scopes_in_;  // those with something to draw, the last first
  Count dearest_;
};

}  // namespace flopwise::detail
