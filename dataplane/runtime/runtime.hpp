#pragma once

#include <farside/job.hpp>
#include <memory>
#include <optional>

#include "am/call_table.hpp"
#include "am/raw_sender.hpp"
#include "am/tag_matcher.hpp"
#include "array/array_access.hpp"
#include "bootstrap/rendezvous.hpp"
#include "coll/async_collectives.hpp"
#include "exposure/exposures.hpp"
#include "memory/allocator.hpp"
#include "progress/helper_thread.hpp"
#include "rma/mutex_queue.hpp"
#include "rma/registered_access.hpp"
#include "rma/remote_memory.hpp"
#include "runtime/exit_recorder.hpp"
#include "runtime/failure_policy.hpp"
#include "runtime/handler_registry.hpp"
#include "runtime/loss_monitor.hpp"
#include "runtime/recovery.hpp"
#include "runtime/settings.hpp"
#include "runtime/transports.hpp"
#include "team/attribute_table.hpp"
#include "team/teams.hpp"
#include "telemetry/host_shared_state.hpp"

namespace farside {

/// Every part of a rank, wired together. Making one joins the job.
struct Runtime {
  Runtime(const JoinOptions& options, const Settings& given, bootstrap::Rendezvous rendezvous,
          const OpenTransports& open);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// Waits until every rank can be reached.
  void start();

  void fit_waiting(WaitMode mode);

  /// Once `agent.ended()`.
  [[nodiscard]] Ending ending() const;

  /// Collective: the key of a new segment.
  std::uint64_t allocate(std::uint64_t team, std::uint64_t bytes,
                         const Allocator::Agreement& agreement);

  /// Takes this rank's part of an exposure from guests, and from the control service's list.
  void withdraw(std::uint64_t handle);

  /// Collective: completes all operations, messages and non-blocking collectives. Returns an error
  /// of one of the last that the program has not seen, or null.
  std::exception_ptr complete_operations();

  /// Waits until no other rank and no agent needs anything more from this one.
  void finish();

  const Settings settings;
  AgentClient agent;
  Admission admission;
  telemetry::HostSharedState host_state;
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

  Losses losses;
  FailurePolicy failure_policy;
  std::unique_ptr<Network> network;
  /// Whether contiguous puts and gets to other hosts use the transport's own.
  bool rdma;
  /// Whether the program has said what is to happen at the job's end.
  bool has_on_end;
  ProgressEngine engine;
  AmSender am_sender;
  Agreements agreements{engine};
  Teams teams;
  Collectives& world;
  AsyncCollectives async_collectives;
  SegmentTable segments;
  Allocator allocator;
  RemoteMemory memory;
  LayoutMemory layouts;
  RegisteredAccess registered;
  MutexQueue mutexes;
  ArrayAccess arrays;
  HandlerRegistry registry;
  RawSender raw;
  CallTable calls;
  TagMatcher matcher;
  Exposures exposures;
  AttributeTable attributes;
  LossMonitor loss_monitor{*this};
  Recovery recovery{*this};
  std::optional<ExitRecorder> exit_recorder;
  std::optional<HelperThread> helper;
};

}  // namespace farside
