#pragma once

#include <gasnet_coll.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "compat/gasnet/state.hpp"

// Images are the threads that take part in GASNET_TEAM_ALL's collectives. Those of a node meet, and
// the last to arrive makes one call of Farside's for them all.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Which images each node of a team has. They are numbered node by node.
class Images {
 public:
  /// One on each.
  explicit Images(const Team& team) : nodes_(team.size()), own_node_(team.rank()) {}
  Images(const Team& team, const gasnet_image_t* counts);

  [[nodiscard]] std::size_t first_of(int node) const { return width_ == 1 ? node : firsts_[node]; }
  [[nodiscard]] std::size_t count_of(int node) const { return first_of(node + 1) - first_of(node); }
  [[nodiscard]] int node_of(std::size_t image) const;
  [[nodiscard]] std::size_t total() const { return first_of(nodes_); }
  [[nodiscard]] std::size_t own_first() const { return first_of(own_node_); }
  [[nodiscard]] std::size_t own_count() const { return count_of(own_node_); }
  /// The most that any node has.
  [[nodiscard]] std::size_t width() const { return width_; }

 private:
  int nodes_;
  int own_node_;
  std::size_t width_ = 1;
  std::vector<std::size_t> firsts_;
};

/// From `gasnet_coll_init`, which each image calls.
void become_image(const gasnet_image_t* counts, gasnet_image_t image);
/// Null unless `team` is GASNET_TEAM_ALL and some node has several.
const Images* several_images(gasnet_team_handle_t team);
/// The calling thread's position among its node's images. Throws if it is none.
std::size_t local_image();

/// What one image gives a collective or a barrier.
struct Contribution {
  /// Equal on all images: the kind of call, and then those arguments that must agree.
  std::array<std::uint64_t, 4> signature{};
  std::byte* dst = nullptr;
  const std::byte* src = nullptr;
  BarrierOptions barrier;
};

/// One call by all of this node's images.
struct Meeting {
  /// By `local_image()`. It is complete for the last to arrive.
  std::vector<Contribution> contributions;
  std::size_t arrived = 0;

  enum class Stage { kGathering, kNotified, kInBarrier, kDone };
  /// `set_stage` releases the buffers and `result` to those that load it.
  std::atomic<Stage> stage = Stage::kGathering;
  BarrierResult result;

  void set_stage(Stage next);
  [[nodiscard]] bool done() const { return stage == Stage::kDone; }
};

/// Joins the calling image's next meeting, and says whether it is the last to.
std::pair<std::shared_ptr<Meeting>, bool> arrive(const Contribution& own);

/// Runs handlers until `done()`, which another thread's `Meeting::set_stage` brings about.
/// Farside's own waits would take 10 ms to notice that.
void await_images(detail::FunctionRef<bool()> done);

}  // namespace farside::gasnet
#pragma GCC visibility pop
