// Says: write the rule as
#include <flopwise/flopwise.hpp>

using namespace flopwise;

struct Scaled : Identity {
#ifdef MISTAKE
  constexpr void weights(auto& own) const { own.param("scale", Shape{1}); }
#else
  constexpr void weights(auto& own, auto /*in*/) const { own.param("scale", Shape{1}); }
#endif
};

[[maybe_unused]] constexpr Cost counted = cost(Scaled{}, Shape{4});
