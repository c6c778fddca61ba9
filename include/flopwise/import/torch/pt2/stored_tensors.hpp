// The parameters, buffers and constants of a program, each once however many names it has.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/torch/pt2/archive.hpp"
#include "flopwise/import/torch/trace.hpp"

namespace flopwise::detail::aten::pt2 {

class StoredTensors {
 public:
  /// Without an archive, no tensor has values.
  StoredTensors(Trace& trace, const Archive* archive) : trace_(trace), archive_(archive) {}

  /// Adds a tensor to the trace, unless it is there under another name.
  TensorIndex add(TracedTensor tensor) {
    const TensorIndex index = tensor.memory = trace_.tensors.size();
    const bool is_parameter = tensor.origin == Origin::parameter || tensor.origin == Origin::frozen;
    if (std::optional<Payload> payload = archive_ != nullptr ? archive_->payload(tensor.name) : std::nullopt) {
      if (payload->places.sizes != tensor.shape.samples() || payload->scalar.type != tensor.type)
        refuse_malformed(in_quotes(tensor.name) + " is stored with another shape or type than the graph gives it");
      if (const auto [first, is_new] = by_identity_.emplace(std::pair(is_parameter, payload->identity()), index);
          !is_new)
        return first->second;
      tensor.load = [payload = std::move(*payload)](const Arguments&) { return payload.load(); };
    } else if (is_parameter) {
      valueless_[index] = {.readers = &readers_[kind_of(tensor)]};
    }
    trace_.tensors.push_back(std::move(tensor));
    return index;
  }

  void thaw_if_all_frozen() {
    const auto has = [&](Origin origin) {
      return std::ranges::count(trace_.tensors, origin, &TracedTensor::origin) > 0;
    };
    if (has(Origin::parameter) || !has(Origin::frozen)) return;
    for (TracedTensor& tensor : trace_.tensors)
      if (tensor.origin == Origin::frozen) tensor.origin = Origin::parameter;
    trace_.notes.emplace_back(
        "the file does not say which parameters are frozen or tied; each name was counted as a trained one of its own");
  }

  /// Is told of each operand, and of the module whose op reads it.
  void note_read(TensorIndex index, std::optional<std::string_view> module) {
    const auto found = valueless_.find(index);
    if (found == valueless_.end()) return;
    found->second.is_read = true;
    if (module) found->second.readers->emplace(*module);
  }

  /// Without stored values, the archive does not say which parameters are one. But the graph reads a tied parameter
  /// under only one of its names. So a parameter that nothing reads is tied if its module reads another like it.
  void drop_tied() {
    std::vector<std::string> tied, unread;
    for (const auto& [index, use] : valueless_) {
      TracedTensor& tensor = trace_.tensors[index];
      if (use.is_read || use.readers->empty() || tensor.shape.elements().sample() == 0) continue;
      const bool is_tied = has_module_within(*use.readers, tensor.name.substr(0, tensor.name.rfind('.') + 1));
      (is_tied ? tied : unread).push_back(in_quotes(tensor.name));
      if (is_tied) tensor = {.memory = index};
    }
    const std::string cause = "the file does not say which parameters are tied; ";
    if (!tied.empty())
      trace_.notes.push_back(
          cause + "these were left out, as their modules read others in their place: " + listed(tied, ", ", 4));
    if (!unread.empty())
      trace_.notes.push_back(cause + "these were counted, though nothing reads them: " + listed(unread, ", ", 4));
  }

 private:
  /// Of a parameter without values.
  struct Use {
    bool is_read = false;
    std::set<std::string>* readers = nullptr;  ///< The modules that read one of its kind.
  };

  /// The last part of its name, its type and its shape.
  static std::string kind_of(const TracedTensor& tensor) {
    return tensor.name.substr(tensor.name.rfind('.') + 1) + ' ' + std::string(name_of(tensor.type)) +
           lengths_text(tensor.shape);
  }

  /// `prefix` is the path of a module with a dot after it, or empty for the whole model.
  static bool has_module_within(const std::set<std::string>& modules, const std::string& prefix) {
    if (prefix.empty()) return modules.contains("");
    const auto inner = modules.lower_bound(prefix);
    return modules.contains(prefix.substr(0, prefix.size() - 1)) ||
           (inner != modules.end() && inner->starts_with(prefix));
  }

  Trace& trace_;
  const Archive* archive_;
  std::map<std::pair<bool, std::string>, TensorIndex> by_identity_;
  std::map<TensorIndex, Use> valueless_;
  std::map<std::string, std::set<std::string>> readers_;
};

}  // namespace flopwise::detail::aten::pt2
