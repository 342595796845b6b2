#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/transfer.hpp>

namespace farside {

/// Equal rows at a fixed distance on each side. No address need be aligned.
struct Rows {
  std::byte* to;
  std::uint64_t to_stride;
  const std::byte* from;
  std::uint64_t from_stride;
  std::uint64_t row_bytes;
  std::uint64_t count;
};

/// Works through the rows in order. `scale` is an `Action`'s.
using Kernel = void (*)(const Rows& rows, const std::byte* scale) noexcept;

/// The vector instructions that kernels are built for. All give the same bits.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

/// The best that this CPU has.
InstructionSet best_instruction_set() noexcept;

Kernel copy_kernel(InstructionSet set) noexcept;

/// Null where the action makes no sense.
Kernel accumulate_kernel(InstructionSet set, const detail::Action& action) noexcept;

/// Copies rows that do not overlap.
void copy_rows(const Rows& rows) noexcept;

/// This CPU's kernel for an action's accumulate. Throws where it has none.
Kernel kernel_of(const detail::Action& action);

}  // namespace farside
