#pragma once

#include <complex>
#include <cstdint>
#include <farside/farside.hpp>
#include <vector>

#include "property.hpp"

// What each verb does to one element, written plainly.
namespace farside::conformance {

using detail::Verb;

template <class T>
constexpr bool kIsComplex = Number<T> && !std::is_arithmetic_v<T>;

/// Whole and small, so that sums are exact in every type and in any order.
template <class T>
T small_number(std::uint64_t place, std::uint64_t seed) {
  const std::uint64_t bits = (place + 1 + (seed << 32)) * 0x9e3779b97f4a7c15;
  const int number = static_cast<int>(bits >> 54) - 512;
  if constexpr (kIsComplex<T>) {
    using Part = typename T::value_type;
    return T(static_cast<Part>(number), static_cast<Part>(bits >> 50 & 15));
  } else {
    return static_cast<T>(number);
  }
}

template <class T>
std::vector<T> small_numbers(std::size_t count, std::uint64_t seed) {
  std::vector<T> numbers(count);
  for (std::size_t at = 0; at < count; ++at) numbers[at] = small_number<T>(at, seed);
  return numbers;
}

template <class T>
Accumulation<T> pick_accumulation() {
  switch (pick(0, kIsComplex<T> ? 3 : 5)) {
    case 0: return {};
    case 1: return {.scale = static_cast<T>(static_cast<std::int16_t>(pick(-3, 3)))};
    case 2: return {.scale = small_number<T>(0, pick(0, 99))};
    case 3: return {Combine::kReplace};
    case 4: return {Combine::kMin};
    default: return {Combine::kMax};
  }
}

template <class T>
void apply_plainly(Verb verb, const Accumulation<T>& how, T& target, const T& source, T& result) {
  if (verb == Verb::kGet || verb == Verb::kGetAccumulate) result = target;
  if (verb == Verb::kGet) return;
  if (verb == Verb::kPut || how.combine == Combine::kReplace) {
    target = source;
  } else if (how.combine == Combine::kSum) {
    target += how.scale * source;
  } else if constexpr (!kIsComplex<T>) {
    target = how.combine == Combine::kMin ? std::min(target, source) : std::max(target, source);
  }
}

template <class T>
std::string describe_action(Verb verb, const Accumulation<T>& how) {
  static constexpr std::array kVerbs{"put", "get", "accumulate", "get_accumulate"};
  static constexpr std::array kCombines{"sum", "min", "max", "replace"};
  return std::string(kVerbs.at(static_cast<int>(verb))) + " (" +
         kCombines.at(static_cast<int>(how.combine)) + ") of " + std::to_string(sizeof(T)) +
         "-byte elements";
}

}  // namespace farside::conformance
