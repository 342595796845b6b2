#pragma once

#include <farside/job.hpp>
#include <memory>
#include <optional>

#include "am/calls.hpp"
#include "am/post.hpp"
#include "am/raw_sender.hpp"
#include "am/registry.hpp"
#include "array/array_access.hpp"
#include "guest/exposures.hpp"
#include "host/board.hpp"
#include "host/rendezvous.hpp"
#include "job/last_words.hpp"
#include "job/settings.hpp"
#include "memory/allocator.hpp"
#include "messaging/helper_thread.hpp"
#include "rma/mutex_queue.hpp"
#include "rma/remote_memory.hpp"
#include "team/attribute_table.hpp"
#include "team/teams.hpp"

namespace farside {

/// Every part of a rank, wired together. Making one joins the job.
struct Runtime {
  Runtime(const JoinOptions& options, const Settings& settings, host::Rendezvous meeting,
          const OpenWire& open_wire);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// Waits until every rank can be reached.
  void start();

  void fit_waiting(WaitMode mode);

  /// Once `session.ended()`.
  [[nodiscard]] Ending ending() const;

  /// Collective: the key of a new segment.
  std::uint64_t allocate(std::uint64_t team, std::uint64_t bytes,
                         const Allocator::Agreement& agreement);

  /// Takes this rank's part of an exposure from guests, and from the control service's list.
  void withdraw(std::uint64_t handle);

  /// Collective: completes the operations and messages of `team`.
  void quiesce(Collectives& team, Collective call);

  /// Waits until no other rank and no agent needs anything more from this one.
  void finish();

  Session session;
  Admission admission;
  host::Board board;
  Placement placement;

  /// Where this rank's things are among its host's.
  struct HostLayout {
    int ranks = 0;
    int own_index = 0;
    std::size_t team_bytes = 0;
    std::size_t node_bytes = 0;
    std::size_t node_offset = 0;
    std::size_t total_bytes = 0;
  } layout;
  Arena arena;
  std::span<shm::Mailbox> mailboxes;

  std::unique_ptr<Network> network;
  bool native;
  /// Whether the program has said what is to happen at the job's end.
  bool has_on_end;
  Engine engine;
  Messenger messenger;
  Teams teams;
  Collectives& world;
  SegmentTable segments;
  Allocator allocator;
  RemoteMemory memory;
  LayoutMemory layouts;
  MutexQueue mutexes;
  ArrayAccess arrays;
  Registry registry;
  RawSender raw;
  Calls calls;
  Post post;
  Exposures exposures;
  AttributeTable attributes;
  std::optional<LastWords> last_words;
  std::optional<HelperThread> helper;
};

/// The process's runtime between `join` and `finish`, else null. A job that does not finish keeps
/// its runtime until the process ends, since the helper thread has to see it out.
[[gnu::visibility("hidden")]] extern constinit Runtime* current_runtime;

[[noreturn]] void fail_no_job(const char* action);

/// The runtime, for a call that is allowed in a handler.
inline Runtime& runtime_for(const char* action) {
  if (current_runtime == nullptr) [[unlikely]]
    fail_no_job(action);
  return *current_runtime;
}

/// The runtime, for a call that may communicate or wait.
[[gnu::always_inline]] inline Runtime& enter(const char* action) {
  if (!detail::fast_path_open()) [[unlikely]]
    runtime_for(action).engine.check_may_call(action);
  return *current_runtime;
}

}  // namespace farside
