#include "compat/gasnet/images.hpp"

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

namespace farside::gasnet {
namespace {

struct Meetings {
  /// Guards all here, and a meeting's `contributions` and `arrived`.
  std::mutex mutex;
  std::condition_variable stage_changed;
  /// Those that are still gathering, by their number.
  std::map<std::uint64_t, std::shared_ptr<Meeting>> open;
  std::vector<bool> taken;
};

/// Never destroyed, since threads may wait in it while the process exits.
Meetings& meetings() {
  static auto& only = *new Meetings;
  return only;
}

std::atomic<const Images*> world_images = nullptr;
thread_local std::optional<std::size_t> own_position;
thread_local std::uint64_t meetings_joined = 0;

}  // namespace

Images::Images(const Team& team, const gasnet_image_t* counts) : Images(team) {
  firsts_.push_back(0);
  for (const gasnet_image_t count : std::span(counts, nodes_)) {
    if (count == 0)
      throw_error(ErrorCode::kInvalidArgument, "node ", firsts_.size() - 1, " has no images");
    firsts_.push_back(firsts_.back() + count);
    width_ = std::max<std::size_t>(width_, count);
  }
}

int Images::node_of(std::size_t image) const {
  if (image >= total()) {
    throw_error(ErrorCode::kOutOfRange, "there is no image ", image, "; the team's are 0 to ",
                total() - 1);
  }
  if (width_ == 1) return static_cast<int>(image);
  return static_cast<int>(std::upper_bound(firsts_.begin(), firsts_.end(), image) -
                          firsts_.begin() - 1);
}

void become_image(const gasnet_image_t* counts, gasnet_image_t image) {
  if (counts == nullptr) return;
  const Job& job = attached_job();
  const std::lock_guard held(meetings().mutex);
  if (world_images == nullptr) world_images = new Images(job, counts);
  const Images& images = *world_images;
  if (images.node_of(image) != job.rank()) {
    throw_error(ErrorCode::kOutOfRange, "image ", image, " is node ", images.node_of(image), "'s");
  }
  const std::size_t position = image - images.own_first();
  std::vector<bool>& taken = meetings().taken;
  taken.resize(images.own_count());
  if (taken[position] && own_position != position)
    throw_error(ErrorCode::kAlreadyExists, "another thread is image ", image);
  taken[position] = true;
  own_position = position;
}

const Images* several_images(gasnet_team_handle_t team) {
  const Images* images = team == GASNET_TEAM_ALL ? world_images.load() : nullptr;
  return images != nullptr && images->width() > 1 ? images : nullptr;
}

std::size_t local_image() {
  if (!own_position) {
    throw_error(ErrorCode::kMisuse, "this thread is no image: it has not called gasnet_coll_init");
  }
  return *own_position;
}

void Meeting::set_stage(Stage next) {
  const std::lock_guard held(meetings().mutex);
  stage = next;
  meetings().stage_changed.notify_all();
}

std::pair<std::shared_ptr<Meeting>, bool> arrive(const Contribution& own) {
  const std::size_t position = local_image();
  const std::size_t count = world_images.load()->own_count();
  const std::lock_guard held(meetings().mutex);
  const auto [entry, first] = meetings().open.try_emplace(meetings_joined++);
  if (first) {
    entry->second = std::make_shared<Meeting>();
    entry->second->contributions.assign(count, own);
  }
  std::shared_ptr<Meeting> meeting = entry->second;
  if (meeting->contributions[position].signature != own.signature) {
    throw_error(ErrorCode::kMisuse,
                "another image of this node has made a different call, or given another root, size "
                "or flags");
  }
  meeting->contributions[position] = own;
  const bool last = ++meeting->arrived == count;
  if (last) meetings().open.erase(entry);
  return {std::move(meeting), last};
}

void await_images(detail::FunctionRef<bool()> done) {
  constexpr int kYields = 50;
  constexpr std::chrono::milliseconds kPollPeriod(1);
  constexpr int kPollPeriods = 100;
  for (int idle = 0; !done(); ++idle) {
    // By now 10 ms matter little, and `farside why` should see the wait.
    if (idle == kYields + kPollPeriods) return attached_job().wait_until(done);
    if (attached_job().poll()) idle = 0;
    if (idle < kYields) {
      std::this_thread::yield();
      continue;
    }
    std::unique_lock held(meetings().mutex);
    if (!done()) meetings().stage_changed.wait_for(held, kPollPeriod);
  }
}

}  // namespace farside::gasnet
