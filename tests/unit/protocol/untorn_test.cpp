// No step between a client and a rank's memory cuts an aligned number.

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <vector>

#include "gateway/limits.hpp"
#include "gateway/selection.hpp"
#include "kernels/untorn_copy.hpp"
#include "rma/operations.hpp"

namespace farside {
namespace {

TEST(Untorn, CopiesMoveExactlyTheirBytesFromAnyAddress) {
  using Memory = std::array<unsigned char, 128>;
  alignas(kUntornBytes) Memory from;
  std::iota(from.begin(), from.end(), 1);
  for (const auto copy : {load_untorn, store_untorn}) {
    for (std::size_t start = 0; start <= kUntornBytes; ++start) {
      for (std::size_t bytes = 0; bytes < 100; ++bytes) {
        alignas(kUntornBytes) Memory to{};
        Memory expected{};
        std::copy_n(&from[start], bytes, &expected[start + 3]);
        copy(reinterpret_cast<std::byte*>(&to[start + 3]),
             reinterpret_cast<std::byte*>(&from[start]), bytes);
        ASSERT_EQ(to, expected) << bytes << " bytes at " << start;
      }
    }
  }
}

TEST(Untorn, PiecesOfBytesFromAnOddOffsetEndBetweenNumbers) {
  constexpr std::int64_t kEnd = 3 * services::kPieceBytes;
  std::int64_t next = 3;
  services::Pieces pieces({.axes = {{{next, kEnd - next}}}}, services::kPieceBytes);
  while (!pieces.done()) {
    const services::Axis piece = pieces.next().axes[0];
    EXPECT_EQ(piece.start, next);
    next += piece.count;
    EXPECT_EQ(next % kUntornBytes, 0);
  }
  EXPECT_EQ(next, kEnd);
}

TEST(Untorn, AChunkThatIsFullEndsBetweenNumbers) {
  for (std::uint64_t offset = 0; offset < 2 * kUntornBytes; ++offset) {
    EXPECT_EQ((offset + chunk_bytes(offset, kChunkBytes + 1)) % kUntornBytes, 0U);
  }
}

TEST(Untorn, ARecordThatIsFullEndsBetweenElements) {
  constexpr std::uint32_t kElementBytes = 16;
  std::vector<std::byte> record(kRecordBytes);
  // Each pair of rows is a block, and the blocks' headers decide where the record ends.
  for (std::uint64_t row = 2; row < 10; ++row) {
    Cursor cursor(Strided{{kRecordBytes, 100, 2 * row}, {2, 20, row}, {row, 1, 1}}, 0,
                  kElementBytes);
    std::byte* end = record.data();
    pack_record(cursor, {.verb = detail::Verb::kGet, .element_bytes = kElementBytes}, nullptr, end);
    EXPECT_FALSE(cursor.done());
    parse_blocks({record.data(), end}, false, [&](const Block& block, const std::byte*) {
      EXPECT_EQ((block.offset | block.row_bytes) % kElementBytes, 0U);
    });
  }
}

}  // namespace
}  // namespace farside
