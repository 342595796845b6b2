#include <farside/core/dynamic_types.hpp>

#include "base/element_name.hpp"
#include "base/failure.hpp"

namespace farside {
namespace {

/// `visit(T{})` for the element's type, or empty for one that is no number.
template <class Result, class Visit>
std::optional<Result> with_number(detail::Element element, const Visit& visit) {
  using enum detail::ElementType;
  switch (element.type) {
    case kInt8: return visit(std::int8_t{});
    case kInt16: return visit(std::int16_t{});
    case kInt32: return visit(std::int32_t{});
    case kInt64: return visit(std::int64_t{});
    case kUint8: return visit(std::uint8_t{});
    case kUint16: return visit(std::uint16_t{});
    case kUint32: return visit(std::uint32_t{});
    case kUint64: return visit(std::uint64_t{});
    case kFloat32: return visit(float{});
    case kFloat64: return visit(double{});
    case kComplex64: return visit(std::complex<float>{});
    case kComplex128: return visit(std::complex<double>{});
    case kBool: return visit(bool{});
    default: return std::nullopt;
  }
}

template <class T, class Operation>
detail::Reduction reduction_by() {
  static constexpr Operation kOperation;
  return detail::reduction_of<T>(kOperation);
}

template <class T>
std::optional<detail::Reduction> built_in_for(detail::Operator operation) {
  using enum detail::Operator;
  if constexpr (!std::same_as<T, bool>) {
    if (operation == kSum) return reduction_by<T, Sum>();
    if (operation == kProduct) return reduction_by<T, Product>();
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if (operation == kMin) return reduction_by<T, Min>();
    if (operation == kMax) return reduction_by<T, Max>();
  }
  if constexpr (std::integral<T>) {
    if (operation == kAnd) return reduction_by<T, BitAnd>();
    if (operation == kOr) return reduction_by<T, BitOr>();
    if (operation == kXor) return reduction_by<T, BitXor>();
  }
  return std::nullopt;
}

}  // namespace

detail::Reduction core::built_in_reduction(Element element, Operator operation) {
  const auto found = with_number<detail::Reduction>(
      element, [&]<class T>(T /*zero*/) { return built_in_for<T>(operation); });
  if (!found) {
    fail(ErrorCode::kInvalidArgument, "that operation cannot reduce ", element_name(element));
  }
  return *found;
}

detail::Action core::accumulation(detail::Verb verb, Element element, Combine combine,
                                  const void* scale) {
  auto action = with_number<detail::Action>(element, [&]<class T>(T /*zero*/) {
    std::optional<detail::Action> made;
    if constexpr (Number<T>) {
      Accumulation<T> how{.combine = combine};
      if (scale != nullptr)
        how.scale = detail::load_element<T>(static_cast<const std::byte*>(scale));
      made = detail::accumulate_of<T>({}, how).action;
    }
    return made;
  });
  if (!action) {
    fail(ErrorCode::kInvalidArgument,
         "accumulate takes signed integers of 32 or 64 bits and real or complex floats, and not ",
         element_name(element));
  }
  action->verb = verb;
  return *action;
}

detail::AtomicOp core::atomic_op_for(Element element, detail::AtomicOp op) {
  using enum detail::AtomicOp;
  const auto found = with_number<detail::AtomicOp>(element, [&]<class T>(T /*zero*/) {
    std::optional<detail::AtomicOp> typed;
    if constexpr (Scalar<T>) {
      // Each is assigned by value, so that the library defines no symbol for it.
      typed = op;
      if (op == kAdd) typed = detail::AtomicOp{detail::kAddOf<T>};
      if (op == kMultiply) typed = detail::AtomicOp{detail::kMultiplyOf<T>};
      if (op == kSignedMin) typed = detail::AtomicOp{detail::kMinOf<T>};
      if (op == kSignedMax) typed = detail::AtomicOp{detail::kMaxOf<T>};
      if (!Word<T> && (op == kAnd || op == kOr || op == kXor)) typed.reset();
    }
    return typed;
  });
  if (!found) {
    fail(ErrorCode::kInvalidArgument, "that atomic cannot act on ", element_name(element),
         "; atomics take integers of 32 or 64 bits, and all but the bitwise ones take floats");
  }
  return *found;
}

}  // namespace farside
