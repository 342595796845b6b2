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

/// For rows of one small element, where a kernel's tests of the size would take longer than the
/// copy.
template <std::size_t Bytes>
void copy_elements(const Rows& rows) noexcept {
  std::byte* to = rows.to;
  const std::byte* from = rows.from;
  const std::uint64_t to_stride = rows.to_stride;
  const std::uint64_t from_stride = rows.from_stride;
  for (std::uint64_t count = rows.count; count != 0; --count, to += to_stride, from += from_stride)
    std::memcpy(to, from, Bytes);
}

}  // namespace

void copy_rows(const Rows& rows) noexcept {
  if (rows.row_bytes == 4) return copy_elements<4>(rows);
  if (rows.row_bytes == 8) return copy_elements<8>(rows);
  if (rows.row_bytes == 16) return copy_elements<16>(rows);
  if (rows.row_bytes == 32) return copy_elements<32>(rows);
  if (rows.row_bytes == 64) return copy_elements<64>(rows);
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
