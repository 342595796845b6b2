#include "protocol/frame_writer.hpp"

namespace farside {

std::unique_ptr<FrameBuffer> FramePool::take() {
  // Uninitialised, so that only the pages in use count against the rank.
  if (spare_.empty()) return std::make_unique_for_overwrite<FrameBuffer>();
  std::unique_ptr<FrameBuffer> buffer = std::move(spare_.back());
  spare_.pop_back();
  return buffer;
}

void FramePool::give_back(std::unique_ptr<FrameBuffer> buffer) {
  constexpr std::size_t kMaxSpare = 16;
  if (spare_.size() < kMaxSpare) spare_.push_back(std::move(buffer));
}

void FrameWriter::disconnect() noexcept {
  connection_.reset();
  open_.reset();
  open_bytes_ = 0;
}

void FrameWriter::open_frame() {
  transmit();
  open_ = pool_.take();
}

void FrameWriter::send_frame(Bytes borrowed) {
  ++frames_started_;
  ++unsent_;
  if (connection_) connection_->send({open_->data(), open_bytes_}, borrowed);
  open_bytes_ = 0;
  pool_.give_back(std::move(open_));
}

void FrameWriter::send_bulk(RecordKind kind, Bytes descriptor, Bytes front, Bytes borrowed) {
  copy_bytes(reserve(kind, descriptor, front.size() + borrowed.size()), front);
  open_bytes_ += sizeof(RecordHeader) + descriptor.size() + front.size();
  send_frame(borrowed);
}

}  // namespace farside
