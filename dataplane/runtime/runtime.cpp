#include "runtime/runtime.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "runtime/open_network.hpp"

namespace farside {
namespace {

Placement place_ranks(const telemetry::HostSharedState& host_state, const Settings& settings,
                      int rank) {
  const NodeMap& hosts = host_state.hosts();
  return {settings.transport == Settings::Transport::kAuto ? hosts : NodeMap::flat(hosts.size()),
          rank, settings.most_tabled};
}

/// A node's shared memory is its ranks' mailboxes, and then what the world and the host's team
/// need.
Runtime::HostLayout lay_out(const telemetry::HostSharedState& host_state,
                            const Placement& placement) {
  const NodeMap& hosts = host_state.hosts();
  const std::size_t node_ranks = placement.neighbours().size();
  const std::size_t team_bytes = Collectives::shared_bytes(placement.size(), node_ranks);
  Runtime::HostLayout layout{
      .ranks = static_cast<int>(host_state.status_pages().size()),
      .own_index = hosts.position_of(placement.rank()) - hosts.first_position_of(host_state.host()),
      .team_bytes = team_bytes,
      .node_bytes = round_up(node_ranks * sizeof(shm::Mailbox) + 2 * team_bytes, page_size())};
  layout.node_offset = layout.own_index / node_ranks * layout.node_bytes;
  layout.total_bytes = layout.ranks / node_ranks * layout.node_bytes;
  return layout;
}

Teams::Parts parts_of_teams(Runtime& runtime) {
  auto* memory = reinterpret_cast<std::byte*>(runtime.mailboxes.data() + runtime.mailboxes.size());
  const int host = runtime.host_state.host();
  return {.am_sender = runtime.am_sender,
          .arena = runtime.arena,
          .host_ranks = Sequence(runtime.host_state.hosts().ranks_on(host)),
          .host = host,
          .world_memory = memory,
          .host_memory = memory + runtime.layout.team_bytes,
          .agreements = runtime.settings.survives ? &runtime.agreements : nullptr};
}

bool uses_rdma(Network* network, const Settings& settings) {
  if (network == nullptr || !settings.allows_rdma()) return false;
  const Transport& transport = network->sessions().transport();
  return transport.has_rdma() ||
         (settings.ucx_rma == Settings::UcxRma::kNative && transport.kind() == TransportKind::kUcx);
}

void open_fast_path(const ProgressEngine& engine) {
  using telemetry::Operation;
  const auto traffic = [&](Operation operation) {
    return &engine.status().traffic_of(telemetry::Route::kSharedMemory, operation);
  };
  detail::FastPath& path = detail::fast_path;
  path.rank = engine.placement().rank();
  path.shared_ranks = engine.network() == nullptr ? engine.placement().size() : 0;
  path.puts = traffic(Operation::kPut);
  path.gets = traffic(Operation::kGet);
  path.atomics = traffic(Operation::kAtomic);
  path.open = !engine.several_threads() && !(kThreadSanitizer && engine.network() != nullptr);
}

/// A peer may still lack this rank's last frames, which closing a socket can destroy. So this asks
/// each for a response. A peer that has closed instead has passed the last barrier without them.
void drain_connections(ProgressEngine& engine, Network& network) {
  // For a peer that is stopped or cut off, which its agent deals with.
  const std::uint64_t deadline = monotonic_ns() + 10'000'000'000;
  std::vector<std::pair<Peer*, SeqNo>> flushes;
  {
    const Network::Lock held = network.lock();
    for (Peer* peer : network.connected()) {
      if (peer->is_idle()) continue;
      peer->queue.note_write(0);
      flushes.emplace_back(peer, peer->queue.flush());
      network.send_now(*peer);
    }
  }
  engine.wait({telemetry::WaitCause::kCompletion}, [&] {
    const Network::Lock held = network.lock();
    std::erase_if(flushes, [](const auto& flush) {
      return flush.first->queue.completed(flush.second) || flush.first->is_idle();
    });
    return flushes.empty() || monotonic_ns() > deadline;
  });
}

}  // namespace

Runtime::Runtime(const JoinOptions& options, const Settings& given,
                 bootstrap::Rendezvous rendezvous, const OpenTransports& open)
    : settings(given),
      agent(std::move(rendezvous.agent)),
      admission(agent.greet({.library_version = FARSIDE_VERSION,
                             .rank = rendezvous.rank,
                             .size = rendezvous.size,
                             .settings = settings.shared(),
                             .survive = settings.survives})),
      host_state(admission.host_state),
      placement(place_ranks(host_state, settings, rendezvous.rank)),
      layout(lay_out(host_state, placement)),
      arena(std::move(admission.arena), layout.total_bytes),
      mailboxes(reinterpret_cast<shm::Mailbox*>(arena.fixed() + layout.node_offset),
                placement.neighbours().size()),
      losses(agent.membership_log(), host_state.hosts(), rendezvous.rank,
             admission.welcome.replaces),
      failure_policy(agent, settings.survives),
      network(open_network(*this, open)),
      rdma(uses_rdma(network.get(), settings)),
      has_on_end(options.on_end != nullptr),
      engine({.placement = placement,
              .mailboxes = mailboxes,
              .agent = agent,
              .losses = losses,
              .status = host_state.status_pages()[layout.own_index],
              .peer_counts = host_state.peer_counts(layout.own_index),
              .network = network.get(),
              .several_threads = options.threads == Threads::kMultiple,
              .traces_messages = settings.traces_messages,
              .peer_traffic = host_state.peer_traffic(layout.own_index),
              .counts_all_traffic = host_state.recorded() != telemetry::Recorded::kUsual,
              .trace = host_state.trace_ring(layout.own_index)}),
      am_sender(engine, settings.kept_bytes.value_or(options.kept_bytes)),
      teams(parts_of_teams(*this)),
      world(*teams.world().collectives),
      async_collectives(engine, teams.matcher()),
      segments(engine, admission.welcome.replaces),
      allocator({engine, arena, segments, layout.ranks, rdma}),
      memory(engine, segments, rdma),
      layouts(engine, memory, segments),
      registered(am_sender, segments),
      mutexes(engine, memory, segments, settings.survives),
      arrays(engine, memory, layouts),
      registry(engine, world, settings.survives ? &agreements : nullptr),
      raw(am_sender),
      calls(am_sender),
      matcher(am_sender, kTaggedHandlers, settings.kept_bytes.value_or(options.kept_bytes)),
      exposures({engine.doorbell(), matcher.client_inbox(),
                 engine.status().network.refused_handshakes, settings.ports}) {
  prefer_own_numa_node(reinterpret_cast<std::byte*>(&mailboxes[placement.local_index()]),
                       sizeof(shm::Mailbox));
  engine.dispatcher().find_long_targets_with([this](const LongTarget& target) {
    try {
      return segments.locate_own(target.segment, target.offset, target.bytes, "a long message");
    } catch (const Error& error) {
      throw ProtocolError(error);  // Its sender has checked the same.
    }
  });
  engine.flush_for_handlers = [this] { memory.flush(); };
  open_fast_path(engine);
  exit_recorder.emplace(engine.status(), agent.socket());
  wait_hooks() = {options.while_waiting, options.describe_call};
  std::function<void()> on_end;
  if (has_on_end) {
    engine.outlive_job();
    on_end = [this, tell = options.on_end] { tell(ending()); };
  }
  helper.emplace(engine, std::move(on_end));
}

Runtime::~Runtime() {
  detail::fast_path.open = false;
  helper.reset();
  if (network) network->halt();
}

void Runtime::start() {
  const auto meet = [](Collectives& team) {
    Collectives::Call(team, Collective::kJoin).sync();
    team.uncount();
  };
  if (!settings.survives) {
    meet(world);
  } else if (losses.is_replacement()) {
    if (placement.neighbours().size() > 1) meet(*teams.host().collectives);
  } else {
    agreements.among_all(Collective::kJoin, {});
  }
  fit_waiting(WaitMode::kAdaptive);
}

void Runtime::fit_waiting(WaitMode mode) {
  if (mode == WaitMode::kSpin) return engine.fit_waiting(1, 1, false);
  if (mode == WaitMode::kSleep) return engine.fit_waiting(1, 0, true);
  const double cpus = arena.cpu_count();
  const double quota = arena.resources().cpu_quota().value_or(cpus);
  engine.fit_waiting(layout.ranks, std::min(cpus, quota), quota < cpus);
}

Ending Runtime::ending() const {
  const bootstrap::Ended& ended = agent.ending();
  return {ended.orderly, ended.exit_code,
          ended.rank == Error::kNoRank ? std::nullopt : std::optional(ended.rank), ended.message};
}

std::uint64_t Runtime::allocate(std::uint64_t team, std::uint64_t bytes,
                                const Allocator::Agreement& agreement) {
  Collectives::Call call(*teams.find(team, "allocate").collectives, Collective::kAllocate);
  return allocator.allocate(call, bytes, agreement);
}

void Runtime::withdraw(std::uint64_t handle) {
  exposures.remove(handle);
  agent.ask(bootstrap::Withdraw{handle});
}

std::exception_ptr Runtime::complete_operations() {
  std::exception_ptr error;
  const auto complete = [&](Collectives& team) {
    memory.flush();
    Collectives::Call call(team, Collective::kFinish);
    // The sum is one over all ranks, and over calls that nothing has cut short.
    const auto [sums, maxima] =
        call.all_reduce({{async_collectives.checksum()}, {engine.degraded() ? 1U : 0U}});
    if (sums[0] != 0 && maxima[0] == 0) {
      fail(ErrorCode::kMismatch, "finish while a non-blocking collective has been started by only ",
           "some members of its team");
    }
    error = async_collectives.wait_all();
    call.drain_messages();
  };
  settings.survives ? recovery.among_survivors(complete) : complete(world);
  return error;
}

void Runtime::finish() {
  const auto drain = [this](Collectives& team) {
    memory.flush();
    Collectives::Call call(team, Collective::kFinish);
    call.drain_messages();
    // In a surviving job an agreement follows, after which no rank needs another's frames.
    if (!network || settings.survives) return;
    failure_policy.expect_departures();
    if (const Network::Lock held = network->lock()) network->sessions().expect_departures();
    call.sync();
    drain_connections(engine, *network);
  };
  settings.survives ? recovery.among_survivors(drain) : drain(world);
  failure_policy.expect_departures();
  agent.ask(bootstrap::Finish{});
  engine.wait({.cause = telemetry::WaitCause::kControl, .handles_requests = false},
              [this] { return agent.finished(); });
}

}  // namespace farside
