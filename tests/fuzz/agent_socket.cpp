// What a rank and its agent say to each other.

#include "bootstrap/channel.hpp"
#include "target.hpp"

namespace farside::fuzz {

std::vector<std::string> seeds() {
  return []<class... Kinds>(const std::variant<Kinds...>&) {
    return std::vector{
        bootstrap::encode(bootstrap::Hello{.library_version = "1.0", .settings = "a=b"}),
        bootstrap::encode(Kinds{})...};
  }(bootstrap::Message());
}

void try_input(std::string_view input) {
  const std::string again = bootstrap::encode(bootstrap::decode(input));
  try {
    require(bootstrap::encode(bootstrap::decode(again)) == again,
            "a message survives another trip");
  } catch (const Error&) {
    require(false, "what has been encoded can be decoded");
  }
}

}  // namespace farside::fuzz
