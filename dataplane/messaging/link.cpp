#include "messaging/link.hpp"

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

Link::Link(std::unique_ptr<Endpoint> endpoint, FramePool& pool, const FrameHeader& header)
    : pool_(pool), header_(header), endpoint_(std::move(endpoint)) {}

void Link::open_frame() {
  transmit();
  open_ = pool_.take();
}

void Link::transmit() {
  if (open_ == nullptr) return;
  write_frame_header(*open_);
  send(std::move(open_), sizeof(FrameHeader), std::exchange(open_bytes_, 0));
}

void Link::send_bulk(RecordKind kind, Bytes descriptor, Bytes data) {
  transmit();
  std::unique_ptr<FrameBuffer> frame = pool_.take();
  write_frame_header(*frame);
  std::byte* head = frame->head.data();
  const Bytes whole_head(head,
                         write_header(head + sizeof(FrameHeader), kind, descriptor, data.size()));
  if (in_flight_.empty() && endpoint_->try_send(whole_head, data)) {
    return pool_.give_back(std::move(frame));
  }
  copy_bytes(frame->body.data(), data);
  send(std::move(frame), whole_head.size(), data.size());
}

void Link::write_frame_header(FrameBuffer& frame) {
  header_.sequence = static_cast<std::uint32_t>(frames_started_++);
  copy_bytes(frame.head.data(), bytes_of(header_));
}

void Link::send(std::unique_ptr<FrameBuffer> frame, std::size_t head_bytes,
                std::size_t body_bytes) {
  endpoint_->send({frame->head.data(), head_bytes}, {frame->body.data(), body_bytes},
                  frame->pending);
  if (frame->pending.count == 0 && in_flight_.empty()) return pool_.give_back(std::move(frame));
  in_flight_.push_back(std::move(frame));
}

bool Link::reap() {
  bool any = false;
  for (; !in_flight_.empty() && in_flight_.front()->pending.count == 0; any = true) {
    pool_.give_back(std::move(in_flight_.front()));
    in_flight_.pop_front();
  }
  return any;
}

}  // namespace farside
