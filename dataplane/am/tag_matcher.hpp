#pragma once

#include <cstdint>
#include <farside/packet.hpp>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "am/am_sender.hpp"
#include "am/client_inbox.hpp"
#include "am/packet_store.hpp"

namespace farside {

/// Tagged messages of any size, carried as requests. Their handlers only store them, so one that is
/// not wanted yet holds up nothing. The user has one matcher, and teams have another.
class TagMatcher {
 public:
  /// Raises the limit on unexpected messages for as long as it lives.
  struct Withdraw {
    std::uint64_t bytes;
    void operator()(TagMatcher* matcher) const noexcept { matcher->unexpected_limit_ -= bytes; }
  };
  using Allowance = std::unique_ptr<TagMatcher, Withdraw>;
  [[nodiscard]] Allowance allow(std::uint64_t bytes) noexcept {
    bytes = std::min<std::uint64_t>(bytes, std::uint64_t{1} << 48);
    unexpected_limit_ += bytes;
    return {this, {bytes}};
  }

  /// Takes the handler at `first_handler` and the next.
  TagMatcher(AmSender& am_sender, int first_handler, std::uint64_t unexpected_limit);

  /// In a handler it never waits.
  void send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words, Bytes data);

  /// For up to `kMaxMediumBytes`. False, with nothing sent, where `send` would wait.
  bool try_send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words, Bytes data);
  /// Takes one that has been stored, and makes no progress. Needs the engine's lock.
  std::optional<Packet> try_receive(const Pattern& pattern);

  /// Empty only once `wait.deadline_ns` has passed. Each polls at least once before it gives up.
  std::optional<Packet> receive(const Pattern& pattern, const Wait& wait);
  std::optional<PacketInfo> probe(const Pattern& pattern, const Wait& wait);

  /// How many packets wait to be taken.
  [[nodiscard]] std::size_t stored() const {
    const ProgressEngine::Lock held = engine_.lock();
    return store_.size();
  }

  /// These two need the engine's lock. The first drops the messages that a lost rank has begun, and
  /// the second all with `tag`, now and later.
  void forget_sender(int rank);
  void discard(std::uint64_t tag);

  ClientInbox& client_inbox() noexcept { return client_inbox_; }

  void name(Opcode opcode, std::string_view name);
  /// `opcode 7 ('steal')`.
  [[nodiscard]] std::string describe(Opcode opcode) const;

 private:
  using Unexpected = PacketStore::Unexpected;
  /// A large message whose pieces are still coming.
  struct Partial {
    Unexpected stored;
    std::uint64_t filled = 0;
    /// Whether all of it was charged at its first piece.
    bool prepaid = false;
  };

  void send_pieces(int rank, std::uint64_t tag, Bytes words, Bytes data);
  void on_whole(const Token& token);
  void on_piece(const Token& token);
  /// Makes room for `bytes` of words and data, and returns where they go.
  static std::byte* prepare(Packet& packet, const Token& token, std::uint64_t bytes);
  static std::byte* make_room(Packet& packet, std::uint32_t word_count, std::uint64_t bytes);
  void take_client_messages();
  static std::byte* contents(Packet& packet) noexcept;
  void take(Unexpected& found, std::optional<Packet>& to);
  [[nodiscard]] bool is_awaited(const Packet& packet) const;
  void charge(Unexpected& stored, std::uint64_t bytes);
  void note_arrival(const Packet& packet);
  template <class Take>
  void await(const Pattern& pattern, const Wait& wait, const Take& on_found);

  AmSender& am_sender_;
  ProgressEngine& engine_;
  std::uint16_t first_handler_;
  std::atomic<std::uint64_t> unexpected_limit_;
  std::atomic<std::uint32_t> large_sent_ = 0;
  ClientInbox client_inbox_;

  // These need the engine's lock.
  PacketStore store_;
  /// By sender, and then by the sender's number for it.
  std::map<int, std::map<std::uint32_t, Partial>> partials_;
  std::set<std::uint64_t> discarded_;
  std::vector<const Pattern*> awaited_;
  std::uint64_t unexpected_bytes_ = 0;
  std::map<Opcode, std::string> names_;
};

}  // namespace farside
