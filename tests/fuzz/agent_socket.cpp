// What a rank and its agent say to each other.

#include "host/channel.hpp"
#include "target.hpp"

namespace farside::fuzz {

std::vector<std::string> seeds() {
  return []<class... Kinds>(const std::variant<Kinds...>&) {
    return std::vector{host::encode(host::Hello{.library_version = "1.0", .settings = "a=b"}),
                       host::encode(Kinds{})...};
  }(host::Message());
}

void try_input(std::string_view input) {
  const std::string again = host::encode(host::decode(input));
  try {
    require(host::encode(host::decode(again)) == again, "a message survives another trip");
  } catch (const Error&) {
    require(false, "what has been encoded can be decoded");
  }
}

}  // namespace farside::fuzz
