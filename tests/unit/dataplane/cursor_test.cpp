#include "rma/cursor.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace farside {
namespace {

/// The stretches of a layout of 8-byte elements, as `rows x bytes @ remote offset / local offset`.
std::string stretches_of(const Layout& layout, std::uint64_t limit = UINT64_MAX) {
  std::string text;
  for (Cursor cursor(layout, 1000, 8); !cursor.done();) {
    const auto [block, local_offset, local_stride] = cursor.next(limit);
    text += concat(text.empty() ? "" : " ", block.rows, 'x', block.row_bytes, '@', block.offset,
                   '/', local_offset);
  }
  return text;
}

TEST(Cursor, MergesDimensionsThatAreContiguousOnBothSides) {
  const Strided dense{{2, 12, 12}, {1, 99, 7}, {3, 4, 4}, {4, 1, 1}};
  EXPECT_EQ(stretches_of(dense), "1x192@1000/0");
  EXPECT_TRUE(Cursor(dense, 0, 8).contiguous());
  EXPECT_EQ(stretches_of(Strided{{2, 50, 12}, {3, 4, 4}, {4, 1, 1}}), "2x96@1000/0");
}

TEST(Cursor, KeepsDimensionsThatAreContiguousOnOneSideOnly) {
  for (const Strided& rows : {Strided{{3, 5, 4}, {4, 1, 1}}, Strided{{3, 4, 5}, {4, 1, 1}}}) {
    EXPECT_EQ(stretches_of(rows), "3x32@1000/0");
    EXPECT_FALSE(Cursor(rows, 0, 8).contiguous());
  }
}

TEST(Cursor, MergesOuterDimensionsThatContinueEachOther) {
  EXPECT_EQ(stretches_of(Strided{{2, 30, 12}, {3, 10, 4}, {4, 1, 1}}), "6x32@1000/0");
  EXPECT_EQ(stretches_of(Strided{{2, 31, 12}, {3, 10, 4}, {4, 1, 1}}), "3x32@1000/0 3x32@1248/96");
}

TEST(Cursor, MergesPiecesThatFollowEachOtherOnBothSides) {
  const std::array<Piece, 5> pieces{{{9, 9, 0}, {0, 0, 2}, {2, 2, 1}, {3, 4, 1}, {5, 5, 1}}};
  EXPECT_EQ(stretches_of(pieces), "1x24@1000/0 1x8@1024/32 1x8@1040/40");
}

TEST(Cursor, CutsBetweenRowsAndThenWithinThem) {
  const Strided rows{{3, 10, 2}, {2, 1, 1}};
  EXPECT_EQ(stretches_of(rows, 40), "2x16@1000/0 1x16@1160/32");
  EXPECT_EQ(stretches_of(Strided{{2, 10, 3}, {3, 1, 1}}, 16),
            "1x16@1000/0 1x8@1016/16 1x16@1080/24 1x8@1096/40");
}

TEST(Cursor, MeasuresBothSides) {
  const auto [remote, local, moved] = Cursor(Strided{{3, 10, 5}, {2, 1, 1}}, 1000, 8).reach();
  EXPECT_EQ(remote, 22U * 8);
  EXPECT_EQ(local, 12U * 8);
  EXPECT_EQ(moved, 6U * 8);
  EXPECT_EQ(Cursor(Strided{{3, UINT64_MAX / 16, 1}}, 0, 16).reach().remote_bytes, UINT64_MAX);
}

TEST(Cursor, HasNothingToDoForACountOfZero) {
  EXPECT_EQ(stretches_of(Strided{{0, 1, 1}, {5, UINT64_MAX, 1}}), "");
  EXPECT_EQ(stretches_of(std::span<const Piece>()), "");
}

}  // namespace
}  // namespace farside
