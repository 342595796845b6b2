#include "transport/tcp/link.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"

namespace farside::tcp {

void StreamLink::send(SharedBuffer packet) {
  const std::span<std::byte> whole = packet->with_header();
  copy_bytes(whole.data(), bytes_of(LengthPrefix::of(packet->bytes().size())));
  if (unsent_.empty() && (written_ = stream_->write(whole)) == whole.size()) return;
  unsent_.push_back(std::move(packet));
}

bool StreamLink::send_more() {
  bool wrote = false;
  for (; !unsent_.empty(); unsent_.pop_front(), written_ = 0) {
    const Bytes rest = unsent_.front()->with_header().subspan(written_);
    const std::size_t count = stream_->write(rest);
    wrote |= count != 0;
    written_ += count;
    if (count != rest.size()) break;
  }
  return wrote;
}

bool StreamLink::receive_more() {
  // What is read past the last whole packet has to be moved to the start of the buffer.
  constexpr std::size_t kLeastRead = 16 * 1024;
  constexpr std::size_t kReadAhead = 512;
  if (receiver_ == nullptr) return false;
  if (!received_) received_.emplace(WireBuffer::kMaxBytes);
  const std::span<std::byte> buffer = received_->with_header();
  if (begin_ != 0) {
    std::memmove(buffer.data(), buffer.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  const std::size_t limit = std::clamp(incomplete_bytes_ + kReadAhead, kLeastRead, buffer.size());
  std::size_t count = 0;
  try {
    count = stream_->read(buffer.subspan(end_, limit - end_));
  } catch (const Error& error) {
    report_closed(without_signature(error.what()), false);
    return true;
  }
  if (count == 0) return false;
  end_ += count;
  incomplete_bytes_ = deliver_packets();
  return true;
}

std::size_t StreamLink::deliver_packets() {
  const std::span<std::byte> buffer = received_->with_header();
  while (receiver_ != nullptr && end_ - begin_ >= sizeof(LengthPrefix)) {
    const auto [bytes, check] = load<LengthPrefix>(&buffer[begin_]);
    if (check != LengthPrefix::of(bytes).check ||
        bytes > (trusted_ ? WireBuffer::kMaxBytes : kMaxUntrustedBytes)) {
      report_closed("it does not speak the protocol of this release of Farside", true);
      break;
    }
    const std::size_t start = begin_ + sizeof(LengthPrefix);
    if (end_ - start < bytes) return sizeof(LengthPrefix) + bytes;
    begin_ = start + bytes;
    receiver_->on_packet(buffer.subspan(start, bytes));
  }
  return 0;
}

void StreamLink::release_buffer() noexcept {
  if (has_partial_packet()) return;
  received_.reset();
  begin_ = end_ = 0;
}

}  // namespace farside::tcp
