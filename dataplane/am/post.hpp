#pragma once

#include <cstdint>
#include <farside/packet.hpp>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "am/guest_mail.hpp"
#include "am/packet_store.hpp"
#include "messaging/messenger.hpp"

namespace farside {

/// Tagged messages of any size, carried as requests. Their handlers only store them, so one that is
/// not wanted yet holds up nothing. The user has one post, and teams have another.
class Post {
 public:
  static constexpr std::uint64_t kNoLimit = UINT64_MAX;

  /// Takes the handler at `first_handler` and the next.
  Post(Messenger& messenger, int first_handler, std::uint64_t kept_limit);

  void send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words, Bytes data);

  /// Empty only once `wait.deadline_ns` has passed. Each polls at least once before it gives up.
  std::optional<Packet> receive(const Pattern& pattern, const Wait& wait);
  std::optional<PacketInfo> probe(const Pattern& pattern, const Wait& wait);

  /// How many packets wait to be taken.
  [[nodiscard]] std::size_t stored() const {
    const Engine::Lock held = engine_.lock();
    return store_.size();
  }

  GuestMail& guest_mail() noexcept { return guest_mail_; }

  void name(Opcode opcode, std::string_view name);
  /// `opcode 7 ('steal')`.
  [[nodiscard]] std::string describe(Opcode opcode) const;

 private:
  using Kept = PacketStore::Kept;
  /// A large message whose pieces are still coming.
  struct Partial {
    Kept kept;
    std::uint64_t filled = 0;
  };

  void send_pieces(int rank, std::uint64_t tag, Bytes words, Bytes data);
  void on_whole(const Token& token);
  void on_piece(const Token& token);
  /// Makes room for `bytes` of words and data, and returns where they go.
  static std::byte* prepare(Packet& packet, const Token& token, std::uint64_t bytes);
  static std::byte* make_room(Packet& packet, std::uint32_t word_count, std::uint64_t bytes);
  void take_guest_mail();
  static std::byte* contents(Packet& packet) noexcept;
  void charge(Kept& kept, std::uint64_t bytes);
  void note_arrival(const Packet& packet);
  template <class Take>
  void await(const Pattern& pattern, const Wait& wait, const Take& take);

  Messenger& messenger_;
  Engine& engine_;
  std::uint16_t first_handler_;
  std::uint64_t kept_limit_;
  std::atomic<std::uint32_t> large_sent_ = 0;
  GuestMail guest_mail_;

  // These need the engine's lock.
  PacketStore store_;
  /// By sender, and the sender's number for it.
  std::map<std::pair<int, std::uint32_t>, Partial> partials_;
  std::vector<const Pattern*> awaited_;
  std::uint64_t kept_bytes_ = 0;
  std::map<Opcode, std::string> names_;
};

}  // namespace farside
