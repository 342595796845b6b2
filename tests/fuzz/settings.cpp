// The other text that people type: addresses, durations, sizes and token files. An input's first
// byte says which.

#include "base/settings.hpp"

#include "auth/tokens.hpp"
#include "common/address.hpp"
#include "common/time.hpp"
#include "target.hpp"

namespace farside::fuzz {

std::vector<std::string> seeds() {
  return {"anode0:7400",
          "a[::1]:0",
          "d1h 30m",
          "d2.5",
          "s1.5 GiB",
          "t\xEF\xBB\xBF# tokens\r\nsecret-secret name=ops scopes=read,join jobs=a*,b\n"};
}

void try_input(std::string_view input) {
  using namespace services;
  switch (take<char>(input)) {
    case 'a': {
      const std::string text = Address::parse(input).text();
      return require(accepted([&] { return Address::parse(text); }).text() == text,
                     "an address survives another trip");
    }
    case 'd': return require(parse_duration(input) > Duration::zero(), "a duration is positive");
    case 's':
      return require(!parse_size(input) || input.find_first_of("0123456789") != std::string::npos,
                     "a size has a number");
    default: return require(Tokens::parse(input, "the input").size() != 0, "a file has a token");
  }
}

}  // namespace farside::fuzz
