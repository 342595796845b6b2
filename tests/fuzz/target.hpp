#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

// What each fuzz target defines, and what they share.
namespace farside::fuzz {

/// Valid inputs, from which libFuzzer starts.
std::vector<std::string> seeds();

/// May throw `Error`, which is how a parser refuses. Anything else is a finding.
void try_input(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "it does not hold that %s\n", what);
  std::abort();
}

/// For a call that must not refuse.
auto accepted(const auto& call) noexcept { return call(); }

/// The values' bytes, end to end.
template <class... Values>
std::string packed(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

/// Takes a value from the front. Bytes past the input's end are zero.
template <class T>
T take(std::string_view& input) {
  T value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

/// Takes up to `count` bytes into a buffer that ends where they do, so that ASan guards it.
inline std::vector<std::byte> take_bytes(std::string_view& input, std::size_t count) {
  const Bytes bytes = std::as_bytes(std::span(input.substr(0, count)));
  input.remove_prefix(bytes.size());
  return {bytes.begin(), bytes.end()};
}

}  // namespace farside::fuzz
