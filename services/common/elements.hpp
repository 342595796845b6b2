#pragma once

#include <absl/strings/ascii.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "farside/v1/exposure.pb.h"

namespace farside::services {

/// As NumPy has it: `float64`.
inline std::string type_name(v1::ElementType type) {
  if (!v1::ElementType_IsValid(type)) return "unknown";
  constexpr std::string_view kPrefix = "ELEMENT_TYPE_";
  return absl::AsciiStrToLower(v1::ElementType_Name(type).substr(kPrefix.size()));
}

/// 1 for a type that has no size of its own.
inline std::uint8_t type_bytes(v1::ElementType type) {
  constexpr auto kBytes =
      std::to_array<std::uint8_t>({1, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16, 1});
  static_assert(kBytes.size() == v1::ElementType_ARRAYSIZE);
  return kBytes.at(type);
}

/// Without the extents of 1, which make no difference to the elements' order.
template <class Extents>
std::vector<std::int64_t> squeezed(const Extents& shape) {
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  std::erase(extents, 1);
  return extents;
}

/// As Python has it: `(3, 4)` or `(3,)`.
template <class Extents>
std::string shape_text(const Extents& shape) {
  std::string text;
  for (const auto extent : shape) text += concat(text.empty() ? "" : ", ", extent);
  return concat('(', text, shape.size() == 1 ? ",)" : ")");
}

}  // namespace farside::services
