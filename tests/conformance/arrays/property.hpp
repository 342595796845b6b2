#pragma once

#include <cstdint>
#include <functional>
#include <string>

// Properties under RapidCheck. The seed is fixed; `RC_PARAMS=seed=N` tries another.
namespace farside::conformance {

/// Draws a case with `pick`, tries it, and returns what was wrong, or nothing.
using Property = std::function<std::string()>;

/// From `least` to `most`, both included. It shrinks towards `least`.
std::int64_t pick(std::int64_t least, std::int64_t most);

/// Each rank tries, and shrinks, cases of its own, so `property` must not be collective.
void check_on_each_rank(int cases, const Property& property);

/// All ranks draw the same cases. A case that fails on one rank fails on all, so they also shrink
/// in step. `property` may be collective if it runs to its end whatever it finds.
void check_together(int cases, const Property& property);

}  // namespace farside::conformance
