// No step between a client and a rank's memory cuts an aligned number.

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <vector>

#include "gateway/limits.hpp"
#include "gateway/selection.hpp"
#include "guest/line.hpp"
#include "guest/port.hpp"
#include "guest/untorn_copy.hpp"
#include "rma/block_format.hpp"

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

TEST(Untorn, ARecordThatIsFullEndsBetweenElements) {
  constexpr std::uint32_t kElementBytes = 16;
  std::atomic<int> records = 0;
  const GuestPort port("127.0.0.1", [&](const GuestRequest&, Bytes data, GuestSocket& guest) {
    ++records;
    std::uint64_t moved = 0;
    parse_blocks(data.subspan(sizeof(detail::Action)), false, kGuestRecordBytes,
                 [&](const Block& block, const std::byte*) {
                   EXPECT_EQ((block.offset | block.row_bytes) % kElementBytes, 0U);
                   moved += block.bytes();
                 });
    guest.answer(moved);
    return Served::kDone;
  });
  GuestLine line("127.0.0.1", port.number());
  // Each pair of rows is a block, and the blocks' headers overfill the record.
  for (std::uint64_t row = 2; row < 10; ++row) {
    const std::uint64_t blocks = services::kPieceBytes / (2 * row * kElementBytes);
    std::vector<std::byte> result(services::kPieceBytes);
    line.transfer({}, 0, {{.verb = detail::Verb::kGet, .element_bytes = kElementBytes}, {}, result},
                  Strided{{blocks, 100, 2 * row}, {2, 20, row}, {row, 1, 1}});
  }
  EXPECT_EQ(records, 16);
}

}  // namespace
}  // namespace farside
