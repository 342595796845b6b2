#pragma once

#include <concepts>
#include <cstdint>
#include <farside/accumulation.hpp>

// The built-in operations of `reduce`, `all_reduce` and `scan`. Integers wrap around.
namespace farside {

namespace detail {
enum class Operator : std::uint8_t { kUsers, kSum, kProduct, kMin, kMax, kAnd, kOr, kXor };
}

struct Sum {
  static constexpr detail::Operator kOperator = detail::Operator::kSum;
  template <class T>
  T operator()(T left, const T& right) const {
    if constexpr (std::integral<T>) {
      __builtin_add_overflow(left, right, &left);
      return left;
    } else {
      return left + right;
    }
  }
};

struct Product {
  static constexpr detail::Operator kOperator = detail::Operator::kProduct;
  template <class T>
  T operator()(T left, const T& right) const {
    if constexpr (std::integral<T>) {
      __builtin_mul_overflow(left, right, &left);
      return left;
    } else {
      return left * right;
    }
  }
};

struct Min {
  static constexpr detail::Operator kOperator = detail::Operator::kMin;
  template <class T>
  T operator()(const T& left, const T& right) const {
    return right < left ? right : left;
  }
};

struct Max {
  static constexpr detail::Operator kOperator = detail::Operator::kMax;
  template <class T>
  T operator()(const T& left, const T& right) const {
    return left < right ? right : left;
  }
};

struct BitAnd {
  static constexpr detail::Operator kOperator = detail::Operator::kAnd;
  template <std::integral T>
  T operator()(T left, T right) const {
    return left & right;
  }
};

struct BitOr {
  static constexpr detail::Operator kOperator = detail::Operator::kOr;
  template <std::integral T>
  T operator()(T left, T right) const {
    return left | right;
  }
};

struct BitXor {
  static constexpr detail::Operator kOperator = detail::Operator::kXor;
  template <std::integral T>
  T operator()(T left, T right) const {
    return left ^ right;
  }
};

}  // namespace farside
