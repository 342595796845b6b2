#pragma once

#include <farside/atomics.hpp>
#include <farside/core/report.hpp>
#include <farside/detail/element_type.hpp>
#include <farside/detail/reduction.hpp>
#include <farside/detail/transfer.hpp>
#include <optional>
#include <span>

// For an interface that learns its element types at run time, as C's and Python's do. Each of these
// throws for a type that the operation does not take.
#pragma GCC visibility push(default)
namespace farside::core {

using detail::Element, detail::ElementType, detail::Operator;

detail::Reduction built_in_reduction(Element element, Operator operation);

/// `scale` is one element, or null for 1.
detail::Action accumulation(detail::Verb verb, Element element, Combine combine, const void* scale);

/// `op` is the one for signed integers: `kAdd`, `kSignedMin` and so on.
detail::AtomicOp atomic_op_for(Element element, detail::AtomicOp op);

}  // namespace farside::core
#pragma GCC visibility pop
