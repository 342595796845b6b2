#include "job/runtime.hpp"

#include <algorithm>
#include <numeric>

#include "base/clock.hpp"
#include "rma/target.hpp"

namespace farside {
namespace {

Placement place_ranks(const host::Board& board, const Settings& settings, int rank) {
  if (settings.transport == Settings::Transport::kAuto) return {board.host_of_rank(), rank};
  std::vector<std::int32_t> alone(board.host_of_rank().size());
  std::iota(alone.begin(), alone.end(), 0);
  return {alone, rank};
}

/// A node's shared memory is its ranks' mailboxes, and then what the world and the host's team
/// need.
Runtime::HostLayout lay_out(const host::Board& board, const Placement& placement) {
  const std::span<const std::int32_t> hosts = board.host_of_rank();
  const std::size_t node_ranks = placement.neighbours().size();
  const std::size_t team_bytes = Collectives::shared_bytes(placement.size(), node_ranks);
  Runtime::HostLayout layout{
      .ranks = static_cast<int>(board.status_pages().size()),
      .own_index = static_cast<int>(
          std::count(hosts.begin(), hosts.begin() + placement.rank(), board.host())),
      .team_bytes = team_bytes,
      .node_bytes = round_up(node_ranks * sizeof(shm::Mailbox) + 2 * team_bytes, page_size())};
  layout.node_offset = layout.own_index / node_ranks * layout.node_bytes;
  layout.total_bytes = layout.ranks / node_ranks * layout.node_bytes;
  return layout;
}

Teams::Parts parts_of_teams(Runtime& runtime) {
  auto* memory = reinterpret_cast<std::byte*>(runtime.mailboxes.data() + runtime.mailboxes.size());
  Teams::Parts parts{.messenger = runtime.messenger,
                     .arena = runtime.arena,
                     .host = runtime.board.host(),
                     .world_memory = memory,
                     .host_memory = memory + runtime.layout.team_bytes};
  for (int rank = 0; rank < runtime.placement.size(); ++rank) {
    if (runtime.board.host_of_rank()[rank] == parts.host) parts.host_ranks.push_back(rank);
  }
  return parts;
}

bool goes_native(Network* network, const Settings& settings) {
  if (network == nullptr || settings.ucx_rma == Settings::UcxRma::kMessages) return false;
  return settings.ucx_rma == Settings::UcxRma::kNative || network->wire().has_rdma();
}

void open_fast_path(const Engine& engine) {
  using host::Operation;
  const auto traffic = [&](Operation operation) {
    return &engine.status().traffic_of(host::Route::kSharedMemory, operation);
  };
  detail::FastPath& path = detail::fast_path;
  path.rank = engine.placement().rank();
  path.shared_ranks = engine.network() == nullptr ? engine.placement().size() : 0;
  path.puts = traffic(Operation::kPut);
  path.gets = traffic(Operation::kGet);
  path.atomics = traffic(Operation::kAtomic);
  path.open = !engine.several_threads();
}

/// A peer may still lack this rank's last frames, which closing a socket can destroy. So this asks
/// each for an answer. A peer that has closed instead has passed the last barrier without them.
void take_leave(Engine& engine, Network& network) {
  // For a peer that is stopped or cut off, which its agent deals with.
  const std::uint64_t deadline = monotonic_ns() + 10'000'000'000;
  std::vector<std::pair<Peer*, Ticket>> farewells;
  {
    const Network::Lock held = network.lock();
    for (Peer* peer : network.connected()) {
      peer->pipeline.note_write(0);
      farewells.emplace_back(peer, peer->pipeline.flush());
      network.send_now(*peer);
    }
  }
  engine.wait({host::WaitCause::kCompletion}, [&] {
    const Network::Lock held = network.lock();
    std::erase_if(farewells, [&](const auto& farewell) {
      return farewell.first->pipeline.completed(farewell.second) ||
             network.lost(farewell.first->rank);
    });
    return farewells.empty() || monotonic_ns() > deadline;
  });
}

}  // namespace

Runtime::Runtime(const JoinOptions& options, const Settings& settings, host::Rendezvous meeting,
                 const OpenWire& open_wire)
    : session(std::move(meeting.agent)),
      admission(session.greet({.library_version = FARSIDE_VERSION,
                               .rank = meeting.rank,
                               .size = meeting.size,
                               .settings = settings.shared()})),
      board(admission.board),
      placement(place_ranks(board, settings, meeting.rank)),
      layout(lay_out(board, placement)),
      arena(std::move(admission.arena), layout.total_bytes),
      mailboxes(reinterpret_cast<shm::Mailbox*>(arena.fixed() + layout.node_offset),
                placement.neighbours().size()),
      network(placement.node_count() == 1
                  ? nullptr
                  : std::make_unique<Network>(session, open_wire, admission.welcome.address,
                                              meeting.rank,
                                              mailboxes[placement.local_index()].doorbell)),
      native(goes_native(network.get(), settings)),
      has_on_end(options.on_end != nullptr),
      engine({.placement = placement,
              .mailboxes = mailboxes,
              .session = session,
              .status = board.status_pages()[layout.own_index],
              .peer_counts = board.peer_counts(layout.own_index),
              .network = network.get(),
              .several_threads = options.threads == Threads::kMultiple,
              .traces_messages = settings.traces_messages}),
      messenger(engine),
      teams(parts_of_teams(*this)),
      world(*teams.world().collectives),
      segments(engine),
      allocator({engine, arena, segments, layout.ranks, native}),
      memory(messenger, segments, native),
      layouts(engine, memory, segments),
      mutexes(engine, memory, segments),
      arrays(engine, memory, layouts),
      registry(engine, world),
      raw(messenger),
      calls(messenger),
      post(messenger, kTaggedHandlers, settings.kept_bytes.value_or(options.kept_bytes)),
      exposures({engine.doorbell(), post.guest_mail()}) {
  prefer_own_numa_node(reinterpret_cast<std::byte*>(&mailboxes[placement.local_index()]),
                       sizeof(shm::Mailbox));
  engine.dispatcher().find_landings_with([this](const Landing& landing) {
    return segments.locate_own(landing.segment, landing.offset, landing.bytes, "a long message");
  });
  if (network) {
    auto& devices = engine.status().devices;
    choose_devices(admission.welcome.address).copy(devices.data(), devices.size() - 1);
    serve_memory(*network, segments, placement.rank());
  }
  open_fast_path(engine);
  last_words.emplace(engine.status(), session.socket());
  call_while_waiting(options.while_waiting);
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
  Collectives::Call(world, Collective::kJoin).meet();
  world.uncount();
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
  const host::Ended& ended = session.ending();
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
  session.ask(host::Withdraw{handle});
}

void Runtime::quiesce(Collectives& team, Collective call) {
  memory.flush();
  Collectives::Call(team, call).drain_messages();
}

void Runtime::finish() {
  memory.flush();
  Collectives::Call call(world, Collective::kFinish);
  call.drain_messages();
  if (network) {
    network->expect_departures();
    call.meet();
    take_leave(engine, *network);
  }
  session.ask(host::Finish{});
  engine.wait({.cause = host::WaitCause::kControl, .handles_requests = false},
              [this] { return session.finished(); });
}

}  // namespace farside
