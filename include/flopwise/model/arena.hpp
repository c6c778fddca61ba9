// Places tensors in one block of memory, so that those which are alive together do not overlap.
#pragma once

#include <vector>

#include "flopwise/model/liveness.hpp"

namespace flopwise::detail {

// In bytes. The offsets are in the order of birth.
struct Arena {
  std::vector<Dim> offsets;
  Dim size = 0;
};

// Gives each tensor, as it is born, the lowest gap that it fits in. The sum of all their bytes must fit in a Dim.
inline Arena first_fit(const Liveness<Guarded<Dim>>& lives) {
  using Id = Liveness<Guarded<Dim>>::Id;
  Arena arena;
  std::vector<Id> alive;  // by offset
  for (Id born = 0; born < lives.size(); ++born) {
    std::erase_if(alive, [&](Id id) { return lives.last_moment(id) < born; });
    Dim offset = 0;
    auto next = alive.begin();
    for (; next != alive.end() && offset + lives.bytes(born) > arena.offsets[*next]; ++next)
      offset = arena.offsets[*next] + lives.bytes(*next);
    alive.insert(next, born);
    arena.offsets.push_back(offset);
    arena.size = maximum(arena.size, offset + lives.bytes(born));
  }
  return arena;
}

}  // namespace flopwise::detail
