#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "messaging/engine.hpp"
#include "sync/membership.hpp"
#include "sync/note.hpp"
#include "sync/round_router.hpp"

namespace farside {

/// The meeting of a team's ranks on which every collective call is built: each brings a `Note`, and
/// optionally a small entry, and all learn the merged note and everyone's entries.
///
/// A node's ranks count themselves in shared memory. Nodes then disseminate: in step k each tells
/// the node 2^k further on what it knows. Whichever comes last of a node's readiness for a step and
/// that step's message carries on, be it an arriving rank or the helper thread of the node's
/// leader, so a round finishes while ranks compute.
class Rounds {
 public:
  using Entry = std::array<std::uint64_t, 4>;

  /// The zero-filled memory that a node's ranks must share.
  static std::size_t shared_bytes(int size);

  Rounds(Engine& engine, RoundRouter& router, const Membership& members, std::uint64_t team,
         std::byte* shared);
  Rounds(const Rounds&) = delete;
  Rounds& operator=(const Rounds&) = delete;
  ~Rounds() { router_.remove(team_); }

  /// Enters the next round. The one before must be over at this rank.
  void arrive(std::uint64_t note) {
    ++number_;
    if (note != 0) [[unlikely]]
      leave_note(note);
    // Chains each rank's earlier writes to the last one's release.
    const std::uint64_t amount = note == 0 ? 1 : 1 + kNoted;
    const std::uint64_t count =
        shared_.arrived.fetch_add(amount, std::memory_order_acq_rel) + amount;
    if (count % kNoted == local_count_) complete_node(count / kNoted);
  }

  /// Sets this rank's entry for the round that it is about to enter.
  void set_entry(const Entry& entry);

  /// The merged note, once all ranks have arrived.
  [[nodiscard]] std::optional<std::uint64_t> result() const noexcept {
    const std::uint64_t released = released_.load(std::memory_order_acquire);
    if (released >> Note::kBits != static_cast<std::uint16_t>(number_)) return std::nullopt;
    return released & kNoteMask;
  }

  /// From the end of a round that gathers until this rank enters the next.
  [[nodiscard]] const Entry& entry_of(int rank) const {
    return table(number_)[placement_.position_of(rank)];
  }

  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }

  /// Whether a member on this node has entered a round that is not complete here.
  [[nodiscard]] bool has_arrivals() const noexcept {
    return shared_.arrived.load(std::memory_order_acquire) != 0;
  }

  void ring_neighbours() const noexcept {
    for (Doorbell* doorbell : doorbells_) doorbell->ring();
  }

  /// For the router, with the network's lock.
  void on_step(const StepHeader& header, Bytes entries);

 private:
  static constexpr int kMaxSteps = 20;
  static constexpr std::uint64_t kNoted = std::uint64_t{1} << 32;
  static constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
  static constexpr std::uint64_t kNoteMask = (std::uint64_t{1} << Note::kBits) - 1;

  /// Two tables of entries follow it. A node can be at most one round ahead of another, so what
  /// arrives from outside has a place for even rounds and one for odd ones.
  struct Shared {
    /// The ranks that have arrived, plus `kNoted` for each that has merged something into `notes`.
    alignas(128) std::atomic<std::uint64_t> arrived;
    std::atomic<std::uint64_t> notes;
    /// The round's number above its merged note. A few ranks wait on the line that they count on,
    /// which saves a transfer; many would slow the counting, and wait on a line of its own.
    std::atomic<std::uint64_t> released_near;
    alignas(128) std::atomic<std::uint64_t> released_far;
    /// For each step, the note of whichever came first, with `kPresent`.
    alignas(128) std::array<std::array<std::atomic<std::uint64_t>, kMaxSteps>, 2> gates;
  };

  [[nodiscard]] Entry* table(std::uint64_t round) const {
    return reinterpret_cast<Entry*>(&shared_ + 1) + round % 2 * placement_.size();
  }

  void leave_note(std::uint64_t note);
  void complete_node(std::uint64_t noted);
  void disseminate(std::uint64_t round, int step, std::uint64_t note);
  void send_step(std::uint64_t round, int step, std::uint64_t note);
  std::optional<std::uint64_t> pass_gate(std::uint64_t round, int step, std::uint64_t note);
  void release(std::uint64_t round, std::uint64_t note);

  Engine& engine_;
  RoundRouter& router_;
  const Membership& members_;
  const Placement& placement_;
  std::uint64_t team_;
  std::vector<Doorbell*> doorbells_;
  Shared& shared_;
  std::atomic<std::uint64_t>& released_;
  std::uint32_t local_count_;
  int steps_;
  std::uint64_t number_ = 0;
};

}  // namespace farside
