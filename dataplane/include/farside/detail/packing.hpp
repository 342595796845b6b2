#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <farside/detail/element_type.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// How the typed layer lays values out in a message: each in turn at its own alignment, and a
// sequence as a count and then its elements, which the handler reads in place.
namespace farside::detail {

/// What ranks can compare of an argument's or a result's type, whatever has compiled them. All of
/// it is 0 for `void`.
struct ValueType {
  /// These three are those of a sequence's elements.
  std::uint32_t bytes = 0;
  std::uint8_t alignment = 0;
  /// An `ElementType`.
  std::uint8_t type = 0;
  bool is_sequence = false;
  /// A sequence of `char`.
  bool is_text = false;
};

[[noreturn, gnu::cold, gnu::visibility("default")]] void fail_short_payload();

template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && alignof(T) <= 16;

template <class T>
constexpr std::size_t aligned_for(std::size_t offset) noexcept {
  return (offset + alignof(T) - 1) / alignof(T) * alignof(T);
}

/// Each function moves `offset` past the value. `View` is what a sender passes; `Owned` is what a
/// future holds.
template <class T>
struct Packing {
  static_assert(Plain<T>,
                "a handler's arguments and result must be trivially copyable (and not pointers), "
                "std::span<const T>, std::string_view, std::vector or std::string");
  using View = const T&;
  using Owned = T;
  static constexpr ValueType kType{sizeof(T), alignof(T),
                                   static_cast<std::uint8_t>(element_of<T>().type)};

  static void measure(std::size_t& offset, View /*value*/) noexcept {
    offset = aligned_for<T>(offset) + sizeof(T);
  }
  static void write(std::byte* payload, std::size_t& offset, View value) noexcept {
    measure(offset, value);
    std::memcpy(payload + offset - sizeof(T), &value, sizeof(T));
  }
  static T read(std::span<const std::byte> payload, std::size_t& offset) {
    std::array<std::byte, sizeof(T)> bytes;
    offset = aligned_for<T>(offset) + sizeof(T);
    if (offset > payload.size()) [[unlikely]]
      fail_short_payload();
    std::memcpy(bytes.data(), payload.data() + offset - sizeof(T), sizeof(T));
    return std::bit_cast<T>(bytes);
  }
};

template <class Sequence, class ViewType, class OwnedType>
struct SequencePacking {
  using Element = typename Sequence::value_type;
  static_assert(Plain<Element>, "a sequence's elements must be trivially copyable");
  using View = ViewType;
  using Owned = OwnedType;
  using Count = Packing<std::uint64_t>;
  static constexpr ValueType kType{sizeof(Element), alignof(Element), Packing<Element>::kType.type,
                                   true, std::is_same_v<Element, char>};

  static void measure(std::size_t& offset, View values) noexcept {
    Count::measure(offset, 0);
    offset = aligned_for<Element>(offset) + values.size() * sizeof(Element);
  }
  static void write(std::byte* payload, std::size_t& offset, View values) noexcept {
    Count::write(payload, offset, values.size());
    offset = aligned_for<Element>(offset);
    if (values.empty()) return;
    std::memcpy(payload + offset, values.data(), values.size() * sizeof(Element));
    offset += values.size() * sizeof(Element);
  }
  static Sequence read(std::span<const std::byte> payload, std::size_t& offset) {
    const std::uint64_t count = Count::read(payload, offset);
    offset = aligned_for<Element>(offset);
    if (offset > payload.size() || count > (payload.size() - offset) / sizeof(Element)) [[unlikely]]
      fail_short_payload();
    const auto* first = reinterpret_cast<const Element*>(payload.data() + offset);
    offset += count * sizeof(Element);
    return Sequence(first, first + count);
  }
};

template <class T, std::size_t Extent>
struct Packing<std::span<T, Extent>>
    : SequencePacking<std::span<T, Extent>, std::span<const T, Extent>,
                      std::vector<std::remove_const_t<T>>> {};
template <class T>
struct Packing<std::vector<T>>
    : SequencePacking<std::vector<T>, std::span<const T>, std::vector<T>> {};
template <>
struct Packing<std::string_view>
    : SequencePacking<std::string_view, std::string_view, std::string> {};
template <>
struct Packing<std::string> : SequencePacking<std::string, std::string_view, std::string> {};

template <>
struct Packing<void> {
  using Owned = void;
  static constexpr ValueType kType{};
};

/// The size of the packed values, or the largest number where it depends on them.
template <class... Values>
constexpr std::size_t fixed_bytes() noexcept {
  if (!(std::is_same_v<typename Packing<Values>::View, const Values&> && ...)) return SIZE_MAX;
  std::size_t offset = 0;
  ((offset = aligned_for<Values>(offset) + sizeof(Values)), ...);
  return offset;
}

}  // namespace farside::detail
