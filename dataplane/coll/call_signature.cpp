#include "coll/call_signature.hpp"

#include <array>

#include "base/text.hpp"

namespace farside {

const char* name_of(Collective call) {
  return telemetry::kCollectiveNames.at(static_cast<std::size_t>(call)).data();
}

std::string CallSignature::describe() const {
  constexpr std::array kOperations{
      "a user's operation", "Sum", "Product", "Min", "Max", "BitAnd", "BitOr", "BitXor"};
  constexpr std::array kNumbers{"int32",  "int64",          "float",
                                "double", "complex<float>", "complex<double>"};
  std::string text = name_of(call);
  if (call < Collective::kBroadcast) return text;
  text += concat(" of ", bytes, " bytes");
  if (root != kNoRoot) text += concat(" with root ", root);
  if (element_bytes == 0) return text;
  return concat(text, " (", kOperations.at(static_cast<std::size_t>(operation)), " on ",
                number != 0 ? kNumbers.at(number - 1) : concat(element_bytes, "-byte elements"),
                ')');
}

}  // namespace farside
