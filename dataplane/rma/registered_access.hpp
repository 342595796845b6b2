#pragma once

#include <farside/detail/atomic_op.hpp>
#include <map>
#include <optional>

#include "am/am_sender.hpp"
#include "memory/segment_table.hpp"
#include "rma/applier.hpp"
#include "rma/cursor.hpp"

namespace farside {

/// Operations on the registered memory of another rank of this node, which this process cannot map:
/// `process_vm_writev` does not cross pid namespaces, and containers often forbid it. So they go as
/// active messages with the blocks of block_format.hpp, and the owner's handler applies them.
class RegisteredAccess {
 public:
  RegisteredAccess(AmSender& am_sender, const SegmentTable& segments);

  [[nodiscard]] bool serves(const detail::Place& place) const noexcept {
    const Placement& placement = engine_.placement();
    return is_registered(place.segment) && placement.contains(place.rank) &&
           place.rank != placement.rank() && placement.local_index(place.rank) >= 0;
  }

  // These two return when the operation is complete.
  void transfer(const detail::Place& place, const detail::Transfer& transfer, const Layout& layout);
  void atomic(const detail::Place& word, const detail::AtomicCall& call, void* earlier);

  /// The payload of a long message that is about to follow on `lane`. It gets no reply, so one that
  /// the owner refuses fails the job.
  void put_ahead(Lane lane, const detail::Place& to, Bytes payload);

 private:
  /// A message's arguments. Its payload is blocks, or an `AtomicCall`.
  struct Header {
    std::uint64_t segment;
    /// The bytes that the whole operation reaches, so that all its messages fail or none does.
    std::uint64_t offset;
    std::uint64_t bytes;
    /// Its key in `calls_`, or 0 for no reply.
    std::uint32_t call;
    std::uint32_t is_atomic;
    detail::Action action;
  };

  /// An operation that awaits replies, one for each of its messages and in their order.
  struct Call {
    /// Where the next reply's data goes. Without `unpacking` that is all at `result`.
    std::byte* result;
    std::optional<Cursor> unpacking = std::nullopt;
    std::uint64_t unit = 0;
    std::uint64_t replies = 0;
    std::optional<Error> error = std::nullopt;
  };

  /// Sends all of `cursor`, and returns the number of messages.
  template <Lane Which>
  std::uint64_t send_blocks(int rank, const Header& header, Cursor& cursor,
                            const std::byte* source);
  template <Lane Which, class Write>
  void send(int rank, const Header& header, std::size_t payload_bytes, const Write& write);
  /// `start(number)` sends the operation's messages, and returns how many.
  template <class Start>
  void run(int rank, Call& call, const Start& start);

  void on_access(const Token& token);
  /// Throws if the access is refused. Otherwise applies it and replies.
  void apply(const Token& token, const Header& header, const detail::Window& window);
  template <class Write>
  void reply(int rank, std::uint32_t call, ErrorCode failure, std::size_t bytes,
             const Write& write);
  void on_reply(const Token& token);

  AmSender& am_sender_;
  ProgressEngine& engine_;
  const SegmentTable& segments_;
  /// These two need the engine's lock.
  std::map<std::uint32_t, Call*> calls_;
  std::uint32_t last_call_ = 0;
};

}  // namespace farside
