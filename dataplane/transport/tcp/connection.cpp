#include "transport/tcp/connection.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"

namespace farside::tcp {
namespace {

Bytes bytes_in(const iovec& part) {
  return {static_cast<const std::byte*>(part.iov_base), part.iov_len};
}

}  // namespace

StreamConnection::Parts StreamConnection::frame_of(std::span<std::byte> head, Bytes body) noexcept {
  copy_bytes(head.data(),
             bytes_of(FrameHeader{
                 .head_bytes = static_cast<std::uint32_t>(head.size() - sizeof(FrameHeader)),
                 .body_bytes = static_cast<std::uint32_t>(body.size())}));
  return {{{head.data(), head.size()}, {const_cast<std::byte*>(body.data()), body.size()}}};
}

std::size_t StreamConnection::write(Parts& parts) {
  std::size_t written = 0;
  try {
    if (!closed_) written = stream_->write(parts);
  } catch (const Error& error) {
    close(without_signature(error.what()));
  }
  std::size_t left = written;
  for (iovec& part : parts) {
    const std::size_t taken = std::min(left, part.iov_len);
    part = {static_cast<std::byte*>(part.iov_base) + taken, part.iov_len - taken};
    left -= taken;
  }
  return written;
}

bool StreamConnection::try_send(std::span<std::byte> head, Bytes body) {
  Parts parts = frame_of(head, body);
  if (has_unsent() || write(parts) == 0) return false;
  remainder_.clear();
  for (const iovec& part : parts) {
    remainder_.insert(remainder_.end(), bytes_in(part).begin(), bytes_in(part).end());
  }
  if (!remainder_.empty()) unsent_.push_back({{{{remainder_.data(), remainder_.size()}}}, nullptr});
  return true;
}

void StreamConnection::send(std::span<std::byte> head, Bytes body, InFlight& counter) {
  ++counter.count;
  unsent_.push_back({frame_of(head, body), &counter});
  if (unsent_.size() == 1) send_more();
}

bool StreamConnection::send_more() {
  bool wrote = false;
  for (; has_unsent(); unsent_.pop_front()) {
    auto& [parts, counter] = unsent_.front();
    wrote |= write(parts) != 0;
    if (parts[0].iov_len + parts[1].iov_len != 0) break;
    if (counter != nullptr) --counter->count;
  }
  return wrote;
}

std::size_t StreamConnection::read(std::span<std::byte> to) {
  try {
    return stream_->read(to);
  } catch (const Error& error) {
    close(without_signature(error.what()));
    return 0;
  }
}

bool StreamConnection::receive_placed_body() {
  const std::size_t count = read(placed_.subspan(placed_bytes_));
  if ((placed_bytes_ += count) == placed_.size()) {
    const Bytes head(&received_[begin_ + sizeof(FrameHeader)], &received_[end_]);
    begin_ = end_;
    receiver_.on_frame(head, std::exchange(placed_, {}));
  }
  return count != 0;
}

bool StreamConnection::receive_more() {
  constexpr std::size_t kLeastRead = 16 * 1024;
  if (closed_) return false;
  if (!placed_.empty()) return receive_placed_body();
  if (begin_ != 0) {
    std::memmove(received_.get(), &received_[begin_], end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  const std::size_t limit = std::max(incomplete_frame_bytes_ + kReadAhead, kLeastRead);
  const std::size_t count = read({&received_[end_], limit - end_});
  end_ += count;
  incomplete_frame_bytes_ = deliver_frames();
  return count != 0;
}

std::size_t StreamConnection::deliver_frames() {
  while (!closed_ && end_ - begin_ >= sizeof(FrameHeader)) {
    const auto header = load<FrameHeader>(&received_[begin_]);
    if (header.magic != FrameHeader::kMagic || header.body_bytes > kMaxFrameBody ||
        header.head_bytes > kMaxFrameHead - sizeof header) {
      close("it does not speak the protocol of this release of Farside");
      break;
    }
    const std::size_t bytes = sizeof header + header.head_bytes + header.body_bytes;
    if (end_ - begin_ < bytes) {
      const std::size_t body = begin_ + bytes - header.body_bytes;
      std::byte* place =
          body > end_
              ? nullptr
              : receiver_.place_body({&received_[body - header.head_bytes], header.head_bytes},
                                     header.body_bytes);
      if (place == nullptr) return bytes;
      placed_ = {place, header.body_bytes};
      placed_bytes_ = std::exchange(end_, body) - body;
      copy_bytes(place, {&received_[body], placed_bytes_});
      return 0;
    }
    const std::byte* head = &received_[std::exchange(begin_, begin_ + bytes) + sizeof header];
    receiver_.on_frame({head, header.head_bytes}, {head + header.head_bytes, header.body_bytes});
  }
  return 0;
}

void StreamConnection::close(std::string_view reason) {
  if (!std::exchange(closed_, true)) receiver_.on_closed(reason);
}

}  // namespace farside::tcp
