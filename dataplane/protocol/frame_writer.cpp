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
  unsent_.clear();
  open_.reset();
  open_bytes_ = 0;
}

void FrameWriter::open_frame() {
  transmit();
  open_ = pool_.take();
}

void FrameWriter::transmit() {
  if (open_ != nullptr)
    send(std::move(open_), kTransportHeaderBytes, std::exchange(open_bytes_, 0));
}

void FrameWriter::send_bulk(RecordKind kind, Bytes descriptor, Bytes data) {
  transmit();
  std::unique_ptr<FrameBuffer> frame = pool_.take();
  std::byte* head = frame->head.data();
  const std::span whole_head(
      head, write_header(head + kTransportHeaderBytes, kind, descriptor, data.size()));
  if (connection_ && unsent_.empty() && connection_->try_send(whole_head, data)) {
    ++frames_started_;
    return pool_.give_back(std::move(frame));
  }
  copy_bytes(frame->body.data(), data);
  send(std::move(frame), whole_head.size(), data.size());
}

void FrameWriter::send(std::unique_ptr<FrameBuffer> frame, std::size_t head_bytes,
                       std::size_t body_bytes) {
  ++frames_started_;
  if (!connection_) return;
  connection_->send({frame->head.data(), head_bytes}, {frame->body.data(), body_bytes},
                    frame->in_flight);
  if (frame->in_flight.count == 0 && unsent_.empty()) return pool_.give_back(std::move(frame));
  unsent_.push_back(std::move(frame));
}

bool FrameWriter::reap() {
  bool any = false;
  for (; !unsent_.empty() && unsent_.front()->in_flight.count == 0; any = true) {
    pool_.give_back(std::move(unsent_.front()));
    unsent_.pop_front();
  }
  return any;
}

}  // namespace farside
