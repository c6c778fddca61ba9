// The names of a running model's tensors and scopes, as `trace` gives them. They are kept as hashes, because a constant
// cannot own text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwise/model/recording.hpp"

namespace flopwise::detail::arena {

// The 64-bit FNV-1a hash of a text.
struct NameHash {
  std::uint64_t value = 14695981039346656037U;

  constexpr void add(char letter) { value = (value ^ static_cast<unsigned char>(letter)) * 1099511628211U; }
  constexpr void add(std::string_view text) {
    for (const char letter : text) add(letter);
  }
  constexpr void add_number(std::size_t number) {
    if (number >= 10) add_number(number / 10);
    add(static_cast<char>('0' + number % 10));
  }
};

// A name, and the tensor that it stands for.
struct Named {
  std::uint64_t hash = 0;
  std::uint32_t tensor = 0;
};

class Names {
 public:
  std::vector<Named> tensors;
  std::vector<Named> scopes;  // each with the last tensor that was made in it; a scope that is entered again repeats

  // Names the outputs of an op.
  constexpr void add(const ScopeFrame* scope, std::string_view op, const std::uint32_t* outputs, std::size_t count) {
    if (count == 0) return;
    path_ = {};
    depth_ = 0;
    enter(scope, outputs[0]);
    NameHash name = path_;
    name.add(op);
    if (const std::size_t use = count_use(name.value); use > 1) {
      name.add('_');
      name.add_number(use);
    }
    tensors.push_back({name.value, outputs[0]});
    for (std::size_t i = 1; i < count; ++i) {
      NameHash further = name;
      further.add(':');
      further.add_number(i);
      tensors.push_back({further.value, outputs[i]});
    }
  }

 private:
  // How often an op's name has been used in a scope. It is a node of a binary tree, which the hashes keep shallow.
  struct Uses {
    std::uint64_t hash = 0;
    std::size_t count = 0, lower = 0, higher = 0;
  };

  // A label may hold several names between slashes, and empty ones do not count.
  constexpr void enter(const ScopeFrame* scope, std::uint32_t tensor) {
    if (scope == nullptr) return;
    enter(scope->outer, tensor);
    bool begun = false;
    for (const char letter : scope->name) {
      if (letter != '/')
        path_.add(letter);
      else if (begun)
        end_name(tensor);
      begun = letter != '/';
    }
    if (scope->index >= 0) path_.add_number(static_cast<std::size_t>(scope->index));
    if (begun || scope->index >= 0) end_name(tensor);
  }

  constexpr void end_name(std::uint32_t tensor) {
    if (depth_ == open_.size()) open_.push_back(scopes.size());
    std::size_t& place = open_[depth_++];
    if (place == scopes.size() || scopes[place].hash != path_.value) {
      place = scopes.size();
      scopes.push_back({path_.value});
    }
    scopes[place].tensor = tensor;
    path_.add('/');
  }

  constexpr std::size_t count_use(std::uint64_t hash) {
    Uses* const uses = uses_.data();
    for (std::size_t at = 0, count = uses_.size(); at < count;) {
      if (uses[at].hash == hash) return ++uses[at].count;
      std::size_t& next = hash < uses[at].hash ? uses[at].lower : uses[at].higher;
      if (next == 0) next = count;
      at = next;
    }
    uses_.push_back({hash, 1});
    return 1;
  }

  std::vector<Uses> uses_;
  std::vector<std::size_t> open_;  // at each depth, the place in `scopes` of the latest scope
  NameHash path_;
  std::size_t depth_ = 0;
};

}  // namespace flopwise::detail::arena
