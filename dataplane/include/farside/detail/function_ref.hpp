#pragma once

#include <concepts>
#include <type_traits>

namespace farside::detail {

template <class Signature>
class FunctionRef;

/// Lends a callable across the library's boundary without an allocation.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  requires(!std::same_as<Callable, FunctionRef>) FunctionRef(const Callable& callable)
  noexcept
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace farside::detail
