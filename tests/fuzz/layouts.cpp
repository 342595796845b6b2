// Strided and vector descriptors. One that `Cursor` says fits its buffers is cut into records,
// checked and applied as between hosts, and must move what plain loops move.

#include <algorithm>
#include <functional>

#include "rma/block_format.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

constexpr std::uint64_t kBufferBytes = 2048;
constexpr std::uint64_t kMostMovedBytes = 16 * 1024;

struct Choices {
  std::uint8_t is_vector;
  std::uint8_t is_get;
  std::uint8_t element_bytes_less_one;
  /// Of a record, beyond its least.
  std::uint8_t room;
};

using Buffer = std::vector<std::byte>;
/// Gets the remote and the local index of an element.
using Visit = std::function<void(std::uint64_t, std::uint64_t)>;

void loop_over(std::span<const Dimension> dimensions, std::uint64_t remote, std::uint64_t local,
               const Visit& visit) {
  if (dimensions.empty()) return visit(remote, local);
  const auto& [count, remote_stride, local_stride] = dimensions.front();
  for (std::uint64_t at = 0; at < count; ++at) {
    loop_over(dimensions.subspan(1), remote + at * remote_stride, local + at * local_stride, visit);
  }
}

Buffer counting(unsigned first) {
  Buffer buffer(kBufferBytes);
  for (std::byte& byte : buffer) byte = static_cast<std::byte>(first++ % 251);
  return buffer;
}

void move_in_records(Cursor cursor, const detail::Action& action, std::uint64_t room,
                     Buffer& remote, Buffer& local) {
  const detail::Window window{remote.data(), remote.size()};
  Applier applier(action, window, 0);
  while (!cursor.done()) {
    Cursor start = cursor;
    Buffer record(std::min(room, record_bound(cursor, unit_of(action))));
    std::byte* end = record.data();
    Buffer response(pack_record(cursor, action, local.data(), end, room));
    std::uint64_t moved = 0;
    parse_blocks(
        {record.data(), end}, reads_source(action.verb),
        [&](const Block& block, const std::byte* rows) {
          require(block.offset + (block.rows - 1) * block.stride + block.row_bytes <= kBufferBytes,
                  "blocks stay within the layout's reach");
          applier.apply(block, rows, response.data() + moved, block.row_bytes);
          moved += block.bytes();
        });
    require(moved == response.size(), "both sides agree");
    if (has_result(action.verb)) {
      unpack_response(start, unit_of(action), response.data(), local.data(), room);
    }
  }
}

void check_shortcut(const Strided& strided, std::uint64_t unit, const Reach& reach) {
  const std::optional<Stretch> only = as_one_stretch(strided, 0, unit);
  if (!only) return;
  const auto& [offset, stride, row_bytes, rows] = only->remote;
  require(offset + (rows - 1) * stride + row_bytes == reach.remote_bytes &&
              (rows - 1) * only->local_stride + row_bytes == reach.local_bytes &&
              rows * row_bytes == reach.moved_bytes,
          "a single stretch reaches as far as the walk");
}

}  // namespace

std::vector<std::string> seeds() {
  return {
      packed(Choices{0, 0, 7, 100}, Dimension{4, 16, 4}, Dimension{4, 1, 1}),
      packed(Choices{0, 1, 0, 3}, Dimension{2, 90, 30}, Dimension{3, 30, 10}, Dimension{5, 2, 2}),
      packed(Choices{1, 1, 3, 40}, Piece{0, 0, 2}, Piece{2, 2, 3}, Piece{40, 5, 0},
             Piece{9, 7, 1})};
}

void try_input(std::string_view input) {
  const auto choices = take<Choices>(input);
  const std::uint32_t unit = choices.element_bytes_less_one + 1;
  const bool is_vector = choices.is_vector % 2 != 0;
  const bool is_get = choices.is_get % 2 != 0;
  std::vector<Dimension> dimensions;
  std::vector<Piece> pieces;
  while (!input.empty()) {
    is_vector ? pieces.push_back(take<Piece>(input)) : dimensions.push_back(take<Dimension>(input));
  }
  const Strided strided(dimensions);
  const Cursor cursor(is_vector ? Layout(pieces) : Layout(strided), 0, unit);
  const Reach& reach = cursor.reach();
  if (!is_vector) check_shortcut(strided, unit, reach);
  if (std::max(reach.remote_bytes, reach.local_bytes) > kBufferBytes ||
      reach.moved_bytes > kMostMovedBytes) {
    return;
  }

  Buffer remote = counting(0);
  Buffer local = counting(100);
  Buffer expected_remote = remote;
  Buffer expected_local = local;
  std::uint64_t moved = 0;
  const Visit copy = [&](std::uint64_t remote_index, std::uint64_t local_index) {
    require(std::max(remote_index, local_index) < kBufferBytes / unit,
            "the reach is not too short");
    std::byte* there = &expected_remote[remote_index * unit];
    std::byte* here = &expected_local[local_index * unit];
    std::memcpy(is_get ? here : there, is_get ? there : here, unit);
    moved += unit;
  };
  for (const auto& [remote_offset, local_offset, count] : pieces) {
    loop_over(std::array{Dimension{count, 1, 1}}, remote_offset, local_offset, copy);
  }
  const auto is_empty = [](const Dimension& dimension) { return dimension.count == 0; };
  if (!is_vector && std::none_of(dimensions.begin(), dimensions.end(), is_empty)) {
    loop_over(dimensions, 0, 0, copy);
  }
  require(moved == reach.moved_bytes, "the reach counts each element");

  try {
    move_in_records(
        cursor, {.verb = is_get ? detail::Verb::kGet : detail::Verb::kPut, .element_bytes = unit},
        sizeof(WireBlock) + kUntornBytes + choices.room, remote, local);
  } catch (const Error&) {
    require(false, "the target accepts the origin's records");
  }
  require(remote == expected_remote && local == expected_local, "the same bytes have moved");
}

}  // namespace farside::fuzz
