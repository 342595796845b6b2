#pragma once

#include <array>
#include <farside/detail/element_type.hpp>
#include <string>

#include "base/text.hpp"

namespace farside {

/// `double`, or `a type of 24 bytes`. Ranks that allocate together must have the same.
inline std::string element_name(detail::Element element) {
  // In the order of `ElementType`, from `kInt8` on.
  static constexpr std::array kNames{
      "int8",   "int16", "int32",  "int64",          "uint8",           "uint16", "uint32",
      "uint64", "float", "double", "complex<float>", "complex<double>", "bool"};
  if (element.type == detail::ElementType::kOpaque) {
    return concat("a type of ", element.bytes, element.bytes == 1 ? " byte" : " bytes");
  }
  return kNames.at(static_cast<std::size_t>(element.type) -
                   static_cast<std::size_t>(detail::ElementType::kInt8));
}

}  // namespace farside
