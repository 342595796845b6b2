// Picks the kernels for this CPU.

#include <cstring>

#include "base/failure.hpp"
#include "kernels/kernels.hpp"

namespace farside {
namespace {

InstructionSet instruction_set() noexcept {
  static const InstructionSet best = best_instruction_set();
  return best;
}

}  // namespace

void copy_rows(const Rows& rows) noexcept {
  // From here on the C library's choice of instructions is worth its call.
  constexpr std::uint64_t kLongRow = 2048;
  static const Kernel kernel = copy_kernel(instruction_set());
  if (rows.row_bytes < kLongRow) return kernel(rows, nullptr);
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    std::memmove(rows.to + row * rows.to_stride, rows.from + row * rows.from_stride,
                 rows.row_bytes);
  }
}

Kernel kernel_of(const detail::Action& action) {
  const Kernel kernel = accumulate_kernel(instruction_set(), action);
  if (kernel == nullptr) [[unlikely]] {
    fail(ErrorCode::kInvalidArgument,
         action.scaled != 0 && action.combine != Combine::kSum
             ? "accumulate has a scale other than 1, which only Combine::kSum takes"
             : "accumulate has a Combine that its type lacks; complex numbers have no min or max");
  }
  return kernel;
}

}  // namespace farside
