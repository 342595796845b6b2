#pragma once

#include <cstddef>

#include "farside/v1/membership.pb.h"

namespace farside::services {

inline bool takes_part(const v1::Vote& vote, int host) {
  const auto byte = static_cast<std::size_t>(host / 8);
  return vote.hosts().empty() ||
         (byte < vote.hosts().size() && (vote.hosts()[byte] >> host % 8 & 1) != 0);
}

/// The order of the votes matters only to a `total` that is a mismatch.
inline void combine(v1::Vote& total, const v1::Vote& vote) {
  if (total.detail().empty()) total.set_detail(vote.detail());
  total.set_mismatch(total.mismatch() || vote.mismatch() || total.purpose() != vote.purpose() ||
                     total.terms() != vote.terms() ||
                     (!vote.detail().empty() && total.detail() != vote.detail()));
  total.set_consent(total.consent() && vote.consent());
}

inline bool regrows(const v1::Vote& vote) {
  return vote.purpose() == v1::PURPOSE_REGROW && !vote.mismatch();
}

}  // namespace farside::services
