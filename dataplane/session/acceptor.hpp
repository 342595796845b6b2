#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>

#include "session/secure_link.hpp"

namespace farside {

/// The links that others have made to this rank, until their first sealed packet has come.
///
/// Strangers share `kMaxUnanswered` places. A first flight with the right key moves a link to the
/// one place of the rank that it names, so they cannot push it out afterwards.
class Acceptor final : SecureLink::Owner {
 public:
  static constexpr std::size_t kMaxUnanswered = 16;
  static constexpr std::uint64_t kTimeoutNs = 30'000'000'000;

  struct Parts {
    Protection protection;
    CryptoLibrary::FindSecret find_secret;
    std::function<void(std::unique_ptr<SecureLink>, const PacketHeader& first)> on_proved;
    /// Takes a link that is to be closed. `refused` is false if its caller has given it up.
    std::function<void(std::unique_ptr<SecureLink>, bool refused)> on_dropped;
    /// `answered()` is about to grow. False if one of those has to go for that.
    std::function<bool()> make_room = [] { return true; };
  };
  explicit Acceptor(Parts parts) : parts_(std::move(parts)) {}

  void add(std::unique_ptr<Link> link, std::uint64_t now);
  /// Drops the oldest unanswered link. False if there is none.
  bool drop_stranger();
  /// Drops those that have taken too long.
  void expire(std::uint64_t now);
  [[nodiscard]] std::size_t answered() const noexcept { return answered_.size(); }
  [[nodiscard]] bool empty() const noexcept { return unanswered_.empty() && answered_.empty(); }

 private:
  struct Entry {
    std::unique_ptr<SecureLink> link;
    std::uint64_t deadline_ns;
  };

  void on_answered(SecureLink& link) noexcept override;
  void on_established(SecureLink& /*link*/) noexcept override {}
  void on_packet(SecureLink& link, const PacketHeader& header, Bytes frame) noexcept override;
  void on_closed(SecureLink& link, std::string_view reason, bool refused) noexcept override;
  Entry take(const SecureLink& link);

  Parts parts_;
  /// Oldest first.
  std::list<Entry> unanswered_;
  /// By identity.
  std::map<std::string, Entry> answered_;
};

}  // namespace farside
