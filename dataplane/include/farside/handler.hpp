#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/function_ref.hpp>
#include <farside/detail/packing.hpp>
#include <farside/future.hpp>
#include <farside/token.hpp>
#include <functional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

namespace detail {

/// Fills in a payload where the transport has made room for it.
using PayloadWriter = FunctionRef<void(std::byte*)>;

/// The result's type, and then the arguments'.
using Signature = std::vector<ValueType>;

/// The ranks must agree on `signature`. One that gives none, as Python's do, gets the others' there
/// before `run` can be called.
int define(std::string_view name, Signature& signature, std::function<void(Token&)> run);

/// A payload small enough to travel to the library in two registers.
struct SmallPayload {
  std::uint64_t low;
  std::uint64_t high;
};

void send(int rank, int handler, std::size_t bytes, PayloadWriter write);
void send(int rank, int handler, std::size_t bytes, SmallPayload payload);
std::uint32_t call(int rank, int handler, std::size_t bytes, PayloadWriter write);
std::uint32_t call(int rank, int handler, std::size_t bytes, SmallPayload payload);
void answer(Token& token, std::size_t bytes, PayloadWriter write);
void answer(Token& token, std::size_t bytes, SmallPayload payload);
/// The result of `call`, which this takes over, will be the token's answer.
void forward(Token& token, std::uint32_t call);

/// The result for the caller of a handler that returns `Returned`.
template <class Returned>
struct ResultOf {
  using Type = Returned;
};
template <class T>
struct ResultOf<Future<T>> {
  using Type = T;
};
template <class T>
struct ResultOf<Answer<T>> {
  using Type = T;
};

/// Calls `deliver(bytes, payload)` for the packed values, with either form of payload.
template <class... Values, class Deliver>
auto pack(Deliver deliver, typename Packing<Values>::View... values) {
  std::size_t bytes = 0;
  (Packing<Values>::measure(bytes, values), ...);
  const auto write = [&]([[maybe_unused]] std::byte* payload) {
    [[maybe_unused]] std::size_t offset = 0;
    (Packing<Values>::write(payload, offset, values), ...);
  };
  if constexpr (fixed_bytes<Values...>() <= sizeof(SmallPayload)) {
    SmallPayload payload{};
    write(reinterpret_cast<std::byte*>(&payload));
    return deliver(bytes, payload);
  } else {
    return deliver(bytes, PayloadWriter(write));
  }
}

}  // namespace detail

template <class Signature>
class Handler;

/// A typed handler that `Job::define` has set up on every rank. The handle owns nothing and may be
/// copied. Arguments and results may have any size.
///
/// `send` and `call` are requests: they keep their order, and may wait, as `RawMessages` says. In a
/// handler they never wait: a message that its target has no room for is kept, and leaves in a
/// later call that waits or polls.
template <class Result, class... Parameters>
class Handler<Result(Parameters...)> {
 public:
  Handler() = default;

  /// Runs the handler on `rank` and drops its result. On return the arguments may be reused.
  void send(int rank, typename detail::Packing<Parameters>::View... arguments) const {
    detail::pack<Parameters...>(
        [&](std::size_t bytes, auto payload) { detail::send(rank, index_, bytes, payload); },
        arguments...);
  }

  /// As `send`, and the result comes back. A span or string view comes back as a vector or string.
  Future<typename detail::Packing<Result>::Owned> call(
      int rank, typename detail::Packing<Parameters>::View... arguments) const {
    return Future<typename detail::Packing<Result>::Owned>(detail::pack<Parameters...>(
        [&](std::size_t bytes, auto payload) { return detail::call(rank, index_, bytes, payload); },
        arguments...));
  }

 private:
  friend class Job;

  template <class Function>
  Handler(std::string_view name, Function function) {
    detail::Signature signature{detail::Packing<Result>::kType,
                                detail::Packing<Parameters>::kType...};
    index_ = detail::define(
        name, signature,
        [function = std::move(function)](Token& token) mutable { serve(function, token); });
  }

  template <class Function>
  static void serve(Function& function, Token& token) {
    [[maybe_unused]] std::size_t offset = 0;
    // Braces, because they evaluate from left to right.
    std::tuple<int, Parameters...> arguments{
        token.source(), detail::Packing<Parameters>::read(token.payload(), offset)...};
    // A call carries its number as the one raw argument; a send has none.
    const bool wanted = !token.arguments().empty();
    const auto answer = [&token](std::size_t bytes, auto payload) {
      detail::answer(token, bytes, payload);
    };
    using Returned = std::remove_cvref_t<decltype(std::apply(function, std::move(arguments)))>;
    if constexpr (std::is_same_v<Returned, Future<Result>>) {
      detail::forward(token, std::apply(function, std::move(arguments)).release());
    } else if constexpr (std::is_void_v<Result>) {
      std::apply(function, std::move(arguments));
      if (wanted) detail::pack<>(answer);
    } else if constexpr (std::is_same_v<Returned, Answer<Result>>) {
      Returned returned = std::apply(function, std::move(arguments));
      if (returned.index() == 1) return detail::forward(token, std::get<1>(returned).release());
      if (wanted) detail::pack<Result>(answer, std::get<0>(returned));
    } else {
      const Result& result = std::apply(function, std::move(arguments));
      if (wanted) detail::pack<Result>(answer, result);
    }
  }

  int index_ = 0;
};

namespace detail {

template <class Function>
struct HandlerOf {
  static_assert(sizeof(Function) == 0, "a handler's first parameter is the sender's rank, an int");
};
template <class Result, class... Parameters>
struct HandlerOf<std::function<Result(int, Parameters...)>> {
  using Type = Handler<typename ResultOf<std::remove_cvref_t<Result>>::Type(
      std::remove_cvref_t<Parameters>...)>;
};

/// The `Handler` type for a lambda or function.
template <class Function>
using HandlerFor = typename HandlerOf<decltype(std::function{std::declval<Function>()})>::Type;

}  // namespace detail
}  // namespace farside
#pragma GCC visibility pop
