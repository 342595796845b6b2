#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "protocol/records.hpp"
#include "session/connection.hpp"

namespace farside {

/// The last record's writer may run over by 16 bytes, as `Envelope` allows.
using FrameBuffer = std::array<std::byte, kMaxFrameBytes + 16>;

/// Frame buffers that peers share, so that an idle one holds none.
class FramePool {
 public:
  std::unique_ptr<FrameBuffer> take();
  void give_back(std::unique_ptr<FrameBuffer> buffer);

 private:
  std::vector<std::unique_ptr<FrameBuffer>> spare_;
};

/// Packs records for one peer into frames, and sends those in order. It never refuses a record:
/// its callers bound what they add, by credits or by `unsent_frames`.
class FrameWriter {
 public:
  /// From this size on, data is not copied to the open frame but sent with it at once.
  static constexpr std::size_t kBulkBytes = 16 * 1024;

  explicit FrameWriter(FramePool& pool) : pool_(pool) {}

  void connect(std::unique_ptr<Connection> connection) { connection_ = std::move(connection); }
  /// Destroys the connection. Later records are dropped.
  void disconnect() noexcept;
  /// Null once it has been destroyed.
  [[nodiscard]] const Connection* connection() const noexcept { return connection_.get(); }
  /// Null unless the connection has it.
  Rdma* rdma() const { return connection_ ? connection_->rdma() : nullptr; }

  /// Adds a record to the open frame, and returns where its data goes.
  std::byte* append(RecordKind kind, Bytes descriptor, std::size_t data_bytes) {
    std::byte* data = reserve(kind, descriptor, data_bytes);
    open_bytes_ += sizeof(RecordHeader) + descriptor.size() + data_bytes;
    return data;
  }

  /// `append` in two steps, for a record whose size is known only once it has been written.
  std::byte* reserve(RecordKind kind, Bytes descriptor, std::size_t most_data_bytes) {
    const std::size_t bytes = sizeof(RecordHeader) + descriptor.size() + most_data_bytes;
    if (open_ == nullptr || bytes > kMaxFrameBytes - open_bytes_) [[unlikely]]
      open_frame();
    last_record_ = open_bytes_;
    return write_header(open_->data() + open_bytes_, kind, descriptor, most_data_bytes);
  }
  void commit(std::size_t descriptor_bytes, std::size_t data_bytes) noexcept {
    copy_bytes(open_->data() + open_bytes_ + offsetof(RecordHeader, data_bytes),
               bytes_of(static_cast<std::uint32_t>(data_bytes)));
    open_bytes_ += sizeof(RecordHeader) + descriptor_bytes + data_bytes;
  }

  /// `append`, but if the last record has the same kind and descriptor and is under `kBulkBytes`,
  /// the data is added to that record.
  std::byte* extend(RecordKind kind, Bytes descriptor, std::size_t data_bytes) {
    if (open_ == nullptr || open_bytes_ - last_record_ >= kBulkBytes ||
        data_bytes > kMaxFrameBytes - open_bytes_) [[unlikely]] {
      return append(kind, descriptor, data_bytes);
    }
    std::byte* const last = open_->data() + last_record_;
    std::byte* const size = last + offsetof(RecordHeader, data_bytes);
    if (load<RecordKind>(last) != kind ||
        std::memcmp(last + sizeof(RecordHeader), descriptor.data(), descriptor.size()) != 0) {
      return append(kind, descriptor, data_bytes);
    }
    copy_bytes(size, bytes_of(static_cast<std::uint32_t>(load<std::uint32_t>(size) + data_bytes)));
    return open_->data() + std::exchange(open_bytes_, open_bytes_ + data_bytes);
  }

  /// Adds a record with a copy of up to `kChunkBytes`. A large one leaves at once.
  void add(RecordKind kind, Bytes descriptor, Bytes data = {}) {
    if (data.size() >= kBulkBytes) return send_bulk(kind, descriptor, {}, data);
    copy_bytes(append(kind, descriptor, data.size()), data);
  }

  /// Sends a record at once, whose data is `front` and then `borrowed`.
  void send_bulk(RecordKind kind, Bytes descriptor, Bytes front, Bytes borrowed);

  /// `add` with no descriptor, for data that `write(to)` copies in its own way.
  template <class Write>
  void add_written(RecordKind kind, std::size_t bytes, const Write& write) {
    write(append(kind, {}, bytes));
    if (bytes >= kBulkBytes) transmit();
  }

  /// Sends the open frame.
  void transmit() {
    if (open_ != nullptr) send_frame({});
  }

  [[nodiscard]] std::size_t open_bytes() const noexcept { return open_bytes_; }
  /// Those that the network has not taken yet.
  [[nodiscard]] std::size_t unsent_frames() const noexcept {
    // Every operation asks, and the virtual calls would take a tenth of a small one's time.
    if (unsent_ != 0) unsent_ = connection_ ? connection_->unsent_frames() : 0;
    return unsent_;
  }
  [[nodiscard]] std::uint64_t frames_started() const noexcept { return frames_started_; }

 private:
  static std::byte* write_header(std::byte* at, RecordKind kind, Bytes descriptor,
                                 std::size_t data_bytes) noexcept {
    const RecordHeader header{kind, static_cast<std::uint16_t>(descriptor.size()),
                              static_cast<std::uint32_t>(data_bytes)};
    copy_bytes(at, bytes_of(header));
    copy_bytes(at + sizeof header, descriptor);
    return at + sizeof header + descriptor.size();
  }

  void open_frame();
  /// Sends the open frame, with `borrowed` at its end.
  void send_frame(Bytes borrowed);

  FramePool& pool_;
  std::unique_ptr<FrameBuffer> open_;
  std::size_t open_bytes_ = 0;
  /// Where the open frame's last record begins.
  std::size_t last_record_ = 0;
  std::uint64_t frames_started_ = 0;
  /// Not 0 if a frame has been sent since the connection last had none.
  mutable std::size_t unsent_ = 0;
  std::unique_ptr<Connection> connection_;
};

}  // namespace farside
