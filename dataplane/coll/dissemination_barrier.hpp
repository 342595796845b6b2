#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "coll/barrier_value.hpp"
#include "coll/step_router.hpp"
#include "progress/engine.hpp"
#include "topology/membership.hpp"

namespace farside {

/// The rounds of synchronisation on which every collective call is built. Each rank brings a
/// `BarrierValue`, and optionally a small entry. All learn the merged value, and the entries' total
/// or, in a tabled team, all of them.
///
/// A node's ranks count themselves in shared memory. Nodes then disseminate: in step k each tells
/// the node 2^k further on what it knows. Whichever comes last of a node's readiness for a step and
/// that step's message carries on, be it an arriving rank or the helper thread of the node's
/// leader, so a round finishes while ranks compute.
class DisseminationBarrier {
 public:
  using Entry = std::array<std::uint64_t, 4>;

  /// The zero-filled memory that a node's ranks must share.
  static std::size_t shared_bytes(int size, std::size_t members_on_node);

  DisseminationBarrier(ProgressEngine& engine, StepRouter& router, const Membership& members,
                       std::uint64_t team, std::byte* shared);
  DisseminationBarrier(const DisseminationBarrier&) = delete;
  DisseminationBarrier& operator=(const DisseminationBarrier&) = delete;
  ~DisseminationBarrier() { router_.remove(team_, engine_.degraded()); }

  /// Enters the next round. The one before must be over at this rank.
  void arrive(std::uint64_t value) {
    ++number_;
    if (value != 0) [[unlikely]]
      merge_value(value);
    // Chains each rank's earlier writes to the last one's release.
    const std::uint64_t amount = value == 0 ? 1 : 1 + kWithValue;
    const std::uint64_t count =
        shared_.arrived.fetch_add(amount, std::memory_order_acq_rel) + amount;
    if (count % kWithValue == local_count_) complete_node(count / kWithValue);
  }

  /// Sets this rank's entry for the round that it is about to enter.
  void set_entry(const Entry& entry);

  /// The merged value, once all ranks have arrived.
  [[nodiscard]] std::optional<std::uint64_t> result() const noexcept {
    const std::uint64_t released = released_.load(std::memory_order_acquire);
    if (released >> BarrierValue::kBits != static_cast<std::uint16_t>(number_)) return std::nullopt;
    return released & kValueMask;
  }

  /// From the end of a round that gathers until this rank enters the next.
  [[nodiscard]] const Entry& entry_of(int rank) const { return table(number_)[place_of(rank)]; }

  /// The same for a round that reduces.
  [[nodiscard]] const Totals& totals() const {
    const Partial& own = shared_.partials[number_ % 2][kMaxSteps];
    return std::has_single_bit(static_cast<unsigned>(placement_.node_count())) ? own.window
                                                                               : own.remainder;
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
  void on_step(int source, const StepHeader& header, Bytes data);

 private:
  static constexpr int kMaxSteps = 20;
  static constexpr std::uint64_t kWithValue = std::uint64_t{1} << 32;
  static constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
  static constexpr std::uint64_t kValueMask = (std::uint64_t{1} << BarrierValue::kBits) - 1;

  /// A sum must count each node once, whatever their number n. Before step k these are the totals
  /// of the 2^k nodes, and of the n mod 2^k nodes, that end with this one.
  struct Partial {
    Totals window;
    Totals remainder;
  };

  /// Two tables of entries follow it. A node can be at most one round ahead of another, so what
  /// arrives from outside has a place for even rounds and one for odd ones.
  struct Shared {
    /// The ranks that have arrived, plus `kWithValue` for each that has merged something into
    /// `values`.
    alignas(128) std::atomic<std::uint64_t> arrived;
    std::atomic<std::uint64_t> values;
    /// The round's number above its merged value. A few ranks wait on the line that they count on,
    /// which saves a transfer; many would slow the counting, and wait on a line of its own.
    std::atomic<std::uint64_t> released_on_count_line;
    alignas(128) std::atomic<std::uint64_t> released_on_own_line;
    /// For each step, the value of whichever came first, with `kPresent`.
    alignas(128) std::array<std::array<std::atomic<std::uint64_t>, kMaxSteps>, 2> gates;
    /// What each step has brought, and last this node's own. The gates order their uses.
    std::array<std::array<Partial, kMaxSteps + 1>, 2> partials;
  };

  [[nodiscard]] Entry* table(std::uint64_t round) const {
    return reinterpret_cast<Entry*>(&shared_ + 1) + round % 2 * table_size_;
  }
  /// A team that is not tabled has entries only for this node.
  [[nodiscard]] int place_of(int rank) const noexcept {
    return is_tabled_ ? placement_.position_of(rank) : std::max(placement_.local_index(rank), 0);
  }

  void merge_value(std::uint64_t value);
  [[gnu::noinline]] void reduce_node();
  void complete_node(std::uint64_t with_value);
  void disseminate(std::uint64_t round, int step, std::uint64_t value);
  void send_step(std::uint64_t round, int step, std::uint64_t value);
  std::optional<std::uint64_t> pass_gate(std::uint64_t round, int step, std::uint64_t value);
  void release(std::uint64_t round, std::uint64_t value);

  ProgressEngine& engine_;
  StepRouter& router_;
  const Membership& members_;
  const Placement& placement_;
  std::uint64_t team_;
  std::vector<Doorbell*> doorbells_;
  Shared& shared_;
  std::atomic<std::uint64_t>& released_;
  std::uint32_t local_count_;
  bool is_tabled_ = placement_.is_tabled();
  std::size_t table_size_ = is_tabled_ ? placement_.size() : local_count_;
  int own_place_ = place_of(placement_.rank());
  int steps_;
  std::uint64_t number_ = 0;
  /// At a node's leader, the last even and odd round of each step that has come. Needs the
  /// network's lock.
  std::array<std::array<std::uint16_t, kMaxSteps>, 2> received_{};
};

}  // namespace farside
