// farside.h: statuses, types, the job, teams and requests.

#include <cstdlib>

#include "api/entry.hpp"
#include "c/arguments.hpp"

using namespace farside;
using namespace farside::c;

static_assert(FARSIDE_DATA_LOST == static_cast<int>(ErrorCode::kDataLost));
static_assert(FARSIDE_BOOL == static_cast<int>(core::ElementType::kBool));
static_assert(FARSIDE_XOR == static_cast<int>(core::Operator::kXor));
static_assert(FARSIDE_GREATER_EQUAL == static_cast<int>(Compare::kGreaterEqual));
static_assert(FARSIDE_WORLD == detail::kWorldTeam && FARSIDE_GUEST == kGuest);

namespace {

thread_local std::optional<Error> last_error;

/// It is never destroyed: a rank that leaves without `farside_finish` is known by its exit.
[[gnu::used]] const Job* owner = nullptr;

/// A struct's size is above these bits of its type.
constexpr int kTypeBits = 8;

}  // namespace

farside_status c::note_failure(core::Status status) noexcept {
  last_error = status.take_error();
  return static_cast<farside_status>(status.code());
}

const std::optional<Error>& c::last_failure() noexcept { return last_error; }

core::Element c::element_of(farside_type type) {
  constexpr auto kBytes = std::to_array<std::uint32_t>({1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16, 1});
  if (type > (1 << kTypeBits) && type % (1 << kTypeBits) == 1) {
    return {core::ElementType::kOpaque, static_cast<std::uint32_t>(type >> kTypeBits)};
  }
  return {one_of<core::ElementType>(type, FARSIDE_INT8, FARSIDE_BOOL, "type"),
          kBytes[type - FARSIDE_INT8]};
}

Team c::team_of(farside_team team) {
  return handle_of(*runtime_for("a team's use").teams.find(team, "a team's use").collectives);
}

const char* farside_error_message(void) { return last_error ? last_error->what() : ""; }

int32_t farside_error_rank(void) { return last_error ? last_error->rank() : Error::kNoRank; }

void farside_check(farside_status status) {
  if (status == FARSIDE_OK) return;
  const std::string message = last_error ? last_error->what() : concat("status ", status);
  if (status != FARSIDE_JOB_FAILED &&
      !core::attempt([&] { core::joined_job().report_failure(message); }).ok()) {
    std::fprintf(stderr, "farside: %s\n", message.c_str());
  }
  // It runs exit handlers, by which Fortran flushes its output.
  std::exit(1);
}

farside_type farside_struct_type(uint64_t bytes) {
  return bytes <= detail::kMaxElementBytes ? static_cast<farside_type>(bytes << kTypeBits | 1) : 0;
}

farside_status farside_join(int32_t flags) {
  return status_of([&] {
    const auto threads = one_of<Threads>(flags & ~FARSIDE_SURVIVE, FARSIDE_THREADS_SINGLE,
                                         FARSIDE_THREADS_MULTIPLE, "threads");
    owner = new Job(join({.threads = threads, .survive = (flags & FARSIDE_SURVIVE) != 0}));
  });
}

farside_status farside_finish(void) {
  return status_of([] { core::joined_job().finish(); });
}

farside_status farside_exit(int32_t code) {
  return status_of([&] { core::joined_job().exit(code); });
}

farside_status farside_rank(farside_team team, int32_t* rank) {
  return status_of([&] { required(rank, "rank") = team_of(team).rank(); });
}

farside_status farside_size(farside_team team, int32_t* size) {
  return status_of([&] { required(size, "size") = team_of(team).size(); });
}

farside_status farside_job_rank(farside_team team, int32_t rank, int32_t* job_rank) {
  return status_of([&] { required(job_rank, "job_rank") = team_of(team).job_rank(rank); });
}

farside_status farside_host_team(farside_team* team) {
  return status_of([&] { required(team, "team") = core::joined_job().host_team().key(); });
}

farside_status farside_split(farside_team team, int64_t colour, int64_t key, farside_team* part) {
  return status_of([&] {
    farside_team& made = required(part, "part");
    made = team_of(team)
               .split(colour < 0 ? std::nullopt : std::optional(colour), key)
               .value_or(Team())
               .key();
  });
}

farside_status farside_create_team(const int32_t* ranks, int32_t count, farside_team* team) {
  return status_of([&] {
    farside_team& made = required(team, "team");
    const std::span members = span_of(ranks, count, "ranks");
    made = core::joined_job().create_team({members.begin(), members.end()}).key();
  });
}

farside_status farside_free_team(farside_team team) {
  return status_of([&] { core::joined_job().free(team_of(team)); });
}

farside_status farside_wait(const farside_request* request) {
  return status_of(
      [&] { return core::wait(std::bit_cast<Request>(required(request, "request"))); });
}

farside_status farside_test(const farside_request* request, int32_t* complete) {
  return status_of([&] {
    int32_t& answer = required(complete, "complete");
    answer = std::bit_cast<Request>(required(request, "request")).test() ? 1 : 0;
  });
}
