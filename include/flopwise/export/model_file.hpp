// Lays a translated graph out as a model and its external data, and streams the weights into them.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/version.hpp"
#include "flopwise/export/translation.hpp"

namespace flopwise::detail::onnx_export {

class ModelFile {
 public:
  ModelFile(const Graph& graph, const ExportOptions& options, std::string data_name)
      : name_(graph.name()),
        stored_(graph, options.seed),
        parts_(Translation(graph, stored_, options.open_batch).run()),
        data_name_(std::move(data_name)),
        seed_(options.seed) {
    for (const std::string& note : graph.notes()) parts_.summary.notes.push_back("In the graph: " + note);
    if (options.weights == WeightStorage::omitted) omit_weights();
    std::vector<std::string> inputs, outputs;
    for (const Value& value : parts_.inputs) inputs.push_back(value_info(value));
    for (const Value& value : parts_.outputs) outputs.push_back(value_info(value));
    structure_ = graph_message(name_.empty() ? "model" : name_, std::exchange(parts_.nodes, {}), inputs, outputs);
    lay_out(options.weights == WeightStorage::external);
    if (parts_.summary.model_bytes > largest_message) lay_out(true);
    if (parts_.summary.model_bytes > largest_message)
      fail("cannot export " + name_ + ": its nodes and constants alone pass 2 GiB");
  }

  [[nodiscard]] bool has_external_data() const { return parts_.summary.data_bytes > 0; }

  /// Both stop early if the stream fails.
  void write_model(std::ostream& out) {
    out << head_ << structure_;
    for (std::size_t i = 0; i < entries_.size() && out; ++i) {
      out << entries_[i].head;
      if (!entries_[i].external) write_values(parts_.weights[i], out);
    }
  }
  void write_data(std::ostream& out) {
    for (std::size_t i = 0; i < entries_.size() && out; ++i) {
      if (!entries_[i].external) continue;
      out << std::string(entries_[i].gap, '\0');
      write_values(parts_.weights[i], out);
    }
  }

  /// After all is written.
  [[nodiscard]] ExportSummary summary() const {
    ExportSummary summary = parts_.summary;
    const std::string how = " drawn from the seed " + std::to_string(seed_) + ", not trained";
    if (!seeded_.empty() && seeded_.size() == parts_.weights.size())
      summary.notes.push_back("The weights are" + how + '.');
    else if (!seeded_.empty())
      summary.notes.push_back("The values of " + std::to_string(seeded_.size()) + " of " +
                              counted_noun(parts_.weights.size(), "weight") + " could not be read, and are" + how +
                              ". One is \"" + seeded_[0] + "\".");
    return summary;
  }

 private:
  static constexpr std::uint64_t largest_message = (std::uint64_t{1} << 31U) - 1;
  static constexpr std::uint64_t smallest_external = 1024;
  static constexpr std::uint64_t page = 4096;  // ONNX asks for offsets that can be mapped

  // An initializer. Its values follow its head, or else a gap in the external data.
  struct Entry {
    std::string head;
    bool external = false;
    std::size_t gap = 0;
  };

  void omit_weights() {
    for (const Weight& weight : parts_.weights) parts_.inputs.push_back(weight.value);
    if (!parts_.weights.empty())
      parts_.summary.notes.push_back("The weights are left out: the model takes them as " +
                                     counted_noun(parts_.weights.size(), "more input") + '.');
    parts_.weights.clear();
  }

  void lay_out(bool external_data) {
    entries_.clear();
    std::uint64_t graph_bytes = structure_.size(), end = 0;
    for (const Weight& weight : parts_.weights) {
      const bool external = external_data && weight.bytes() >= smallest_external;
      const std::uint64_t inside = external ? 0 : weight.bytes(), gap = external ? (page - end % page) % page : 0;
      const std::string head = tensor_head(weight.value) +
                               (external ? location(end + gap, weight.bytes()) : field_head(raw_data_field, inside));
      entries_.push_back({field_head(5, head.size() + inside) + head, external, static_cast<std::size_t>(gap)});
      graph_bytes += entries_.back().head.size() + inside;
      end += gap + weight.bytes() - inside;
    }
    head_ = model_head(parts_.summary.opset) + field_head(7, graph_bytes);
    parts_.summary.model_bytes = head_.size() + graph_bytes;
    parts_.summary.data_bytes = end;
  }

  // The fields of a `TensorProto` that point into the external data.
  [[nodiscard]] std::string location(std::uint64_t offset, std::uint64_t length) const {
    std::string bytes;
    protozero::pbf_writer tensor(bytes);
    for (const auto& [key, value] :
         {std::pair{"location", data_name_}, {"offset", std::to_string(offset)}, {"length", std::to_string(length)}}) {
      protozero::pbf_writer entry(tensor, 13);
      entry.add_string(1, key);
      entry.add_string(2, value);
    }
    tensor.add_int32(14, 1);
    return bytes;
  }

  // A `ModelProto` without its graph. Its IR version is the first that has the opset.
  static std::string model_head(int opset) {
    std::string bytes;
    protozero::pbf_writer model(bytes);
    model.add_int64(1, opset <= 20 ? 9 : opset <= 22 ? 10 : opset == 23 ? 11 : 13);
    model.add_string(2, "flopwise");
    model.add_string(3, FLOPWISE_VERSION);
    protozero::pbf_writer(model, 8).add_int64(2, opset);
    return bytes;
  }

  void write_values(const Weight& weight, std::ostream& out) {
    if (!stored_.stream(weight.tensor, weight.value.type, [&](const std::string& piece) { out << piece; }))
      seeded_.push_back(weight.value.name);
  }

  std::string name_;
  StoredValues stored_;
  Translated parts_;
  std::string data_name_;
  std::uint64_t seed_;
  std::string head_, structure_;
  std::vector<Entry> entries_;
  Names seeded_;
};

}  // namespace flopwise::detail::onnx_export
