#pragma once

#include <cstdint>
#include <optional>

#include "am/tag_matcher.hpp"
#include "coll/collectives.hpp"

namespace farside {

/// Collective: the job's ranks for the members of `parent` that have this rank's colour, in the
/// order of their keys. Empty with no colour.
Sequence members_of_colour(Collectives& parent, TagMatcher& matcher,
                           std::optional<std::int64_t> colour, std::int64_t key);

}  // namespace farside
