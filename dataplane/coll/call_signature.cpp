#include "coll/call_signature.hpp"

#include <array>

#include "base/element_name.hpp"
#include "base/text.hpp"

namespace farside {

const char* name_of(Collective call) {
  return telemetry::kCollectiveNames.at(static_cast<std::size_t>(call)).data();
}

std::string CallSignature::describe(bool typed) const {
  constexpr std::array kOperations{
      "a user's operation", "Sum", "Product", "Min", "Max", "BitAnd", "BitOr", "BitXor"};
  std::string text = name_of(call);
  if (call < Collective::kBroadcast) return text;
  const bool uneven = call >= Collective::kGatherv;
  const bool is_number = type > static_cast<std::uint8_t>(detail::ElementType::kOpaque);
  const std::string number =
      is_number ? element_name({static_cast<detail::ElementType>(type), 0}) : "";
  if (!uneven) text += concat(" of ", bytes, " bytes");
  if (root != kNoRoot) text += concat(" with root ", root);
  if (uneven)
    return concat(text, " (elements of ", element_bytes, " bytes", is_number ? ", " : "", number,
                  ')');
  if (element_bytes == 0)
    return typed ? concat(text, " (", is_number ? number : "no numbers", ')') : text;
  return concat(text, " (", kOperations.at(static_cast<std::size_t>(operation)), " on ",
                is_number ? number : concat(element_bytes, "-byte elements"), ')');
}

}  // namespace farside
