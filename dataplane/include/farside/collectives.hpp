#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/barriers.hpp>
#include <farside/detail/function_ref.hpp>
#include <farside/detail/reduction.hpp>
#include <farside/ragged.hpp>
#include <farside/request.hpp>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {
namespace core {

/// `team` is a team's `key()`. `DataCollectives` says what they promise. `keep` owns what
/// `reduction` points to, and is dropped when the operation completes.
Started start_broadcast(std::uint64_t team, std::span<std::byte> data, int root,
                        detail::ElementType type = detail::ElementType::kOpaque);
Started start_all_reduce(std::uint64_t team, std::span<const std::byte> from,
                         std::span<std::byte> to, const detail::Reduction& reduction,
                         std::shared_ptr<const void> keep);
Started start_reduce(std::uint64_t team, std::span<const std::byte> from, std::span<std::byte> to,
                     const detail::Reduction& reduction, std::shared_ptr<const void> keep,
                     int root);

}  // namespace core

namespace detail {

using From = std::span<const std::byte>;
using To = std::span<std::byte>;

void broadcast(std::uint64_t team, To data, ElementType type, int root);
void reduce(std::uint64_t team, From from, To to, const Reduction& reduction, int root);
void all_reduce(std::uint64_t team, From from, To to, const Reduction& reduction);
void scan(std::uint64_t team, From from, To to, const Reduction& reduction);
void gather(std::uint64_t team, From from, To to, ElementType type, int root);
void all_gather(std::uint64_t team, From from, To to, ElementType type);
void scatter(std::uint64_t team, From from, To to, ElementType type, int root);
void all_to_all(std::uint64_t team, From from, To to, Element element);

/// Is told the bytes that arrive from each rank, and returns room for all of them.
using MakeRoom = FunctionRef<std::byte*(std::span<const std::uint64_t>)>;

void gatherv(std::uint64_t team, From from, MakeRoom make_room, Element element, int root);
void all_gatherv(std::uint64_t team, From from, MakeRoom make_room, Element element);
void scatterv(std::uint64_t team, std::span<const From> from, MakeRoom make_room, Element element,
              int root);
void all_to_allv(std::uint64_t team, std::span<const From> from, MakeRoom make_room,
                 Element element);

/// The elements of a contiguous range, or a value as the only one.
template <class Data>
auto elements_of(Data& data) noexcept {
  if constexpr (std::ranges::contiguous_range<Data>) {
    return std::span(std::ranges::data(data), std::ranges::size(data));
  } else {
    static_assert(!std::is_pointer_v<Data>, "give a std::span, which knows its size");
    return std::span<Data>(&data, 1);
  }
}

template <class Data>
using ElementOf = typename decltype(elements_of(std::declval<Data&>()))::value_type;

template <class Data>
concept Elements = std::is_trivially_copyable_v<ElementOf<Data>>;

template <class Data, class Other>
concept ElementsLike = Elements<Data> && std::same_as<ElementOf<Data>, ElementOf<Other>>;

template <class T>
concept OneValue = std::is_trivially_copyable_v<T> && !std::ranges::range<T>;

/// A variable or a view, and no temporary that owns its elements.
template <class Data>
concept Lasting = std::is_lvalue_reference_v<Data> || std::ranges::borrowed_range<Data>;

template <class Data>
From from(const Data& data) noexcept {
  return std::as_bytes(elements_of(data));
}
template <class Data>
To to(Data& data) noexcept {
  return std::as_writable_bytes(elements_of(data));
}
template <class Data>
inline constexpr Element kElementOf = element_of<ElementOf<Data>>();

template <class Blocks>
using BlockOf = std::ranges::range_value_t<Blocks>;

template <class Blocks>
std::vector<From> blocks_of(const Blocks& blocks) {
  std::vector<From> all;
  all.reserve(std::ranges::size(blocks));
  for (const auto& block : blocks) all.push_back(from(block));
  return all;
}

/// What `collective(make_room)` brings.
template <class T, class Collective>
Ragged<T> ragged_from(const Collective& collective) {
  Ragged<T> result;
  collective([&result](std::span<const std::uint64_t> sizes) {
    result.offsets.push_back(0);
    for (const std::uint64_t bytes : sizes) {
      result.offsets.push_back(result.offsets.back() + bytes / sizeof(T));
    }
    result.elements.resize(result.offsets.back());
    return reinterpret_cast<std::byte*>(result.elements.data());
  });
  return result;
}

}  // namespace detail

/// The calls of `Team` in which its members exchange data. Every member makes the same call, with
/// the same size, type, operation and root; otherwise each throws an error that names two that
/// differ. On return the result is here and the source may be reused. They flush nothing.
///
/// A buffer is one trivially copyable value, or a vector, array or span of them. `from` and `to`
/// may be the same in a reduction, and must not overlap otherwise.
///
/// An `operation` is one of reductions.hpp, or any associative `T(T, T)` that neither throws nor
/// calls Farside. The user's own need not commute: it is applied in the order of the ranks. A
/// result has the same bits on every rank, and in every run with the same ranks on the same hosts.
class DataCollectives : public Barriers {
 public:
  /// Gives every member `root`'s data.
  template <detail::Elements Data>
  void broadcast(Data&& data, int root) const {
    detail::broadcast(key_, detail::to(data), detail::kElementOf<Data>.type, root);
  }

  /// Combines the members' elements, position by position. Only `root` needs room in `to`.
  template <class From, detail::ElementsLike<From> To, class Operation>
  void reduce(const From& from, To&& to, Operation operation, int root) const {
    detail::reduce(key_, detail::from(from), detail::to(to),
                   detail::reduction_of<detail::ElementOf<From>>(operation), root);
  }

  /// As `reduce`, with the result on every member.
  template <class From, detail::ElementsLike<From> To, class Operation>
  void all_reduce(const From& from, To&& to, Operation operation) const {
    detail::all_reduce(key_, detail::from(from), detail::to(to),
                       detail::reduction_of<detail::ElementOf<From>>(operation));
  }
  template <detail::OneValue T, class Operation>
  [[nodiscard]] T all_reduce(T value, Operation operation) const {
    all_reduce(value, value, operation);
    return value;
  }

  /// `broadcast`, `reduce` and `all_reduce` that do not wait for the other members. Each borrows
  /// its buffers until the request completes, and moves on inside any call that waits or polls.
  /// Members start them in the same order, and none matches a blocking call. Up to 1,024 may be
  /// under way, and one more waits for the oldest.
  template <detail::Elements Data>
  requires detail::Lasting<Data> Request broadcast_async(Data&& data, int root)
  const {
    return core::start_broadcast(key_, detail::to(data), root, detail::kElementOf<Data>.type)
        .or_throw();
  }
  template <class From, detail::ElementsLike<From> To, class Operation>
  requires detail::Lasting<From> && detail::Lasting<To> Request
  all_reduce_async(From&& from, To&& to, Operation operation)
  const {
    const auto kept = std::make_shared<const Operation>(std::move(operation));
    return core::start_all_reduce(key_, detail::from(from), detail::to(to),
                                  detail::reduction_of<detail::ElementOf<From>>(*kept), kept)
        .or_throw();
  }

  template <class From, detail::ElementsLike<From> To, class Operation>
  requires detail::Lasting<From> && detail::Lasting<To> Request reduce_async(From&& from, To&& to,
                                                                             Operation operation,
                                                                             int root)
  const {
    const auto kept = std::make_shared<const Operation>(std::move(operation));
    return core::start_reduce(key_, detail::from(from), detail::to(to),
                              detail::reduction_of<detail::ElementOf<From>>(*kept), kept, root)
        .or_throw();
  }

  /// Gives rank r the reduction over ranks 0 to r, itself included.
  template <class From, detail::ElementsLike<From> To, class Operation>
  void scan(const From& from, To&& to, Operation operation) const {
    detail::scan(key_, detail::from(from), detail::to(to),
                 detail::reduction_of<detail::ElementOf<From>>(operation));
  }
  template <detail::OneValue T, class Operation>
  [[nodiscard]] T scan(T value, Operation operation) const {
    scan(value, value, operation);
    return value;
  }

  /// Puts the members' `from` into `root`'s `to`, in the order of the ranks.
  template <class From, detail::ElementsLike<From> To>
  void gather(const From& from, To&& to, int root) const {
    detail::gather(key_, detail::from(from), detail::to(to), detail::kElementOf<From>.type, root);
  }

  /// As `gather`, with the result on every member.
  template <class From, detail::ElementsLike<From> To>
  void all_gather(const From& from, To&& to) const {
    detail::all_gather(key_, detail::from(from), detail::to(to), detail::kElementOf<From>.type);
  }
  template <detail::OneValue T>
  [[nodiscard]] std::vector<T> all_gather(const T& value) const {
    std::vector<T> values(static_cast<std::size_t>(size_), value);
    all_gather(value, values);
    return values;
  }

  /// Fills each member's `to` with its block of `root`'s `from`. The others' `from` is not read.
  template <class From, detail::ElementsLike<From> To>
  void scatter(const From& from, To&& to, int root) const {
    detail::scatter(key_, detail::from(from), detail::to(to), detail::kElementOf<From>.type, root);
  }

  /// `from` is one equal block for each member. Block j of rank i becomes block i of rank j's `to`.
  template <class From, detail::ElementsLike<From> To>
  void all_to_all(const From& from, To&& to) const {
    detail::all_to_all(key_, detail::from(from), detail::to(to), detail::kElementOf<From>);
  }

  /// These four are their namesakes for blocks of any sizes, which the receivers need not know.
  /// `blocks` is a range of vectors or spans, one for each member.
  template <detail::Elements From>
  [[nodiscard]] Ragged<detail::ElementOf<From>> gatherv(const From& from, int root) const {
    return detail::ragged_from<detail::ElementOf<From>>([&](detail::MakeRoom make_room) {
      detail::gatherv(key_, detail::from(from), make_room, detail::kElementOf<From>, root);
    });
  }
  template <detail::Elements From>
  [[nodiscard]] Ragged<detail::ElementOf<From>> all_gatherv(const From& from) const {
    return detail::ragged_from<detail::ElementOf<From>>([&](detail::MakeRoom make_room) {
      detail::all_gatherv(key_, detail::from(from), make_room, detail::kElementOf<From>);
    });
  }
  template <class Blocks, detail::Elements Block = detail::BlockOf<Blocks>>
  [[nodiscard]] std::vector<detail::ElementOf<Block>> scatterv(const Blocks& blocks,
                                                               int root) const {
    return detail::ragged_from<detail::ElementOf<Block>>([&](detail::MakeRoom make_room) {
             detail::scatterv(key_, detail::blocks_of(blocks), make_room, detail::kElementOf<Block>,
                              root);
           })
        .elements;
  }
  template <class Blocks, detail::Elements Block = detail::BlockOf<Blocks>>
  [[nodiscard]] Ragged<detail::ElementOf<Block>> all_to_allv(const Blocks& blocks) const {
    return detail::ragged_from<detail::ElementOf<Block>>([&](detail::MakeRoom make_room) {
      detail::all_to_allv(key_, detail::blocks_of(blocks), make_room, detail::kElementOf<Block>);
    });
  }

 protected:
  DataCollectives() = default;
};

}  // namespace farside
#pragma GCC visibility pop
