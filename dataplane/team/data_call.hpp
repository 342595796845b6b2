#pragma once

#include <span>

#include "team/node_steps.hpp"
#include "team/teams.hpp"

namespace farside {

/// One collective call that moves data, whose arguments have been checked. Little data travels with
/// the opening meeting. More moves within each node on its stage, and between the nodes as messages
/// among one member of each, in logarithmic steps.
class DataCall {
 public:
  DataCall(TeamState& team, Post& post, const Stamp& stamp)
      : team_(team),
        post_(post),
        call_(*team.collectives, stamp),
        placement_(&team.members.placement()) {
    call_.count(stamp.bytes);
  }

  // In transfers.cpp. A `to` is null at a rank that gets no result.

  void broadcast(std::span<std::byte> data, int root);
  /// With `Stamp::kNoRoot`, to all.
  void gather(Bytes from, std::byte* to, int root);
  void scatter(const std::byte* from, std::span<std::byte> to, int root);
  void all_to_all(Bytes from, std::byte* to);

  // In reductions.cpp.

  /// With `Stamp::kNoRoot`, to all.
  void reduce(Bytes from, std::byte* to, const Reducer& reducer, int root);
  void scan(Bytes from, std::byte* to, const Reducer& reducer);

 private:
  /// The most that moves between two nodes before the next stage may start on it.
  static constexpr std::size_t kPieceBytes = 256 * 1024;

  /// Opens the call. True if every rank can now see the `own` of all, which are at most `bytes`.
  bool open(Bytes own, std::size_t bytes) {
    const bool small = call_.is_small(bytes);
    call_.open(small ? own : Bytes(), small);
    return small;
  }

  void send(int rank, Bytes data) {
    post_.send(team_.members.job_rank(rank), call_.team().key(), {}, data);
  }
  /// The data is this rank's own, to change as it likes, until the next is received.
  std::span<std::byte> receive(int rank) {
    received_ = post_.receive({call_.team().key(), team_.members.job_rank(rank)}, call_.waiting());
    return {const_cast<std::byte*>(received_->data().data()), received_->size()};
  }

  [[nodiscard]] NodeSteps on_node() { return {call_, *placement_}; }
  [[nodiscard]] int rank() const noexcept { return placement_->rank(); }
  [[nodiscard]] int size() const noexcept { return placement_->size(); }

  void spread(std::span<std::byte> data, int root);
  void exchange_between_leaders(Bytes from, std::byte* to, std::size_t block);

  void fold_shown(int last, std::span<std::byte> to, const Reducer& reducer) const;
  void keep_rank_order();
  void combine_at_first_node(std::span<std::byte> partial, const Reducer& reducer);
  void combine_at_all_nodes(std::span<std::byte> partial, const Reducer& reducer);
  void sum_up_earlier_nodes(std::span<const std::byte> own, std::span<std::byte> earlier,
                            const Reducer& reducer);

  TeamState& team_;
  Post& post_;
  Collectives::Call call_;
  const Placement* placement_;
  std::optional<Packet> received_;
};

}  // namespace farside
