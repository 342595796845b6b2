#pragma once

#include <span>

#include "am/tag_matcher.hpp"
#include "coll/node_steps.hpp"

namespace farside {

/// One collective call that moves data, whose arguments have been checked. Little data travels with
/// the first round. More moves within each node through its `ShmScratch`, and between the nodes as
/// messages among one member of each, in logarithmic steps.
class DataCall {
 public:
  DataCall(Collectives& team, TagMatcher& matcher, const CallSignature& signature)
      : team_(team),
        matcher_(matcher),
        call_(team, signature),
        placement_(&team.members().placement()) {
    call_.count(signature.bytes);
  }

  // In data_movement.cpp. A `to` is null at a rank that gets no result.

  void broadcast(std::span<std::byte> data, int root);
  /// With `CallSignature::kNoRoot`, to all.
  void gather(Bytes from, std::byte* to, int root);
  void scatter(const std::byte* from, std::span<std::byte> to, int root);
  void all_to_all(Bytes from, std::byte* to);

  // In uneven.cpp.

  /// Sends each rank its block of `from`, and puts the `arriving` bytes of each end to end at `to`.
  /// Either list may be empty, for none.
  void exchange(std::span<const Bytes> from, std::span<const std::uint64_t> arriving,
                std::byte* to);

  // In reductions.cpp.

  /// With `CallSignature::kNoRoot`, to all.
  void reduce(Bytes from, std::byte* to, const Reducer& reducer, int root);
  void scan(Bytes from, std::byte* to, const Reducer& reducer);

  // For an algorithm of the caller's own.

  /// No rank is then sent more than `bytes` for each member.
  void open_for_messages(std::size_t bytes) {
    allowance_ = matcher_.allow(detail::saturated(bytes + 512, 4 * size()));
    call_.open();
  }
  void send(int rank, Bytes data) {
    matcher_.send(team_.members().job_rank(rank), team_.key(), {}, data);
  }
  /// The data is valid until the next is received.
  Bytes receive(int rank) {
    received_ = matcher_.receive({team_.key(), team_.members().job_rank(rank)}, call_.waiting());
    return received_->data();
  }

 private:
  /// The most that moves between two nodes before the next step may start on it.
  static constexpr std::size_t kPieceBytes = 256 * 1024;

  /// Opens the call. True if every rank can now see the `own` of all, which are at most `bytes`.
  bool open(Bytes own, std::size_t bytes) {
    const bool small = call_.is_small(bytes);
    // No algorithm here sends a rank more than this, however far ahead the others are.
    small ? call_.open(own, true) : open_for_messages(bytes);
    return small;
  }

  /// The data is this rank's own, to change as it likes, until the next is received.
  std::span<std::byte> receive(int rank, std::size_t bytes);

  [[nodiscard]] NodeSteps on_node() { return {call_, *placement_}; }
  [[nodiscard]] int rank() const noexcept { return placement_->rank(); }
  [[nodiscard]] int size() const noexcept { return placement_->size(); }

  void spread(std::span<std::byte> data, int root);
  void exchange_between_leaders(Bytes from, std::byte* to, std::size_t block);

  void fold_contributions(int last, std::span<std::byte> to, const Reducer& reducer) const;
  void keep_rank_order();
  void combine_at_first_node(std::span<std::byte> partial, const Reducer& reducer);
  void combine_at_all_nodes(std::span<std::byte> partial, const Reducer& reducer);
  void sum_up_earlier_nodes(std::span<const std::byte> own, std::span<std::byte> earlier,
                            const Reducer& reducer);

  Collectives& team_;
  TagMatcher& matcher_;
  Collectives::Call call_;
  const Placement* placement_;
  TagMatcher::Allowance allowance_{nullptr, {}};
  std::optional<Packet> received_;
};

}  // namespace farside
