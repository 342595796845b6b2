// message.h. The collectives are Farside's, whose waits sleep and show in `farside why`.

#include <array>
#include <cstring>
#include <string_view>

#include "compat/armci/state.hpp"

namespace farside::armci {
namespace {

/// Empty where the scope is the caller alone.
std::optional<Team> team_in(int scope, const ARMCI_Group* group) {
  if (scope != SCOPE_ALL && scope != SCOPE_NODE && scope != SCOPE_MASTERS) {
    throw_error(ErrorCode::kInvalidArgument, scope, " is no scope");
  }
  return scope == SCOPE_NODE ? std::nullopt : std::optional(team_of(group));
}

/// Null before `ARMCI_Init`, which `team_of` then reports.
ARMCI_Group* world_group() { return active == nullptr ? nullptr : &active->world; }

/// Calls `use` with a zero of one of ARMCI's types.
template <class Use>
void with_type(int type, const Use& use) {
  static_assert(sizeof(long) == sizeof(long long));
  switch (type) {
    case ARMCI_INT: return use(0);
    case ARMCI_LONG:
    case ARMCI_LONG_LONG: return use(0L);
    case ARMCI_FLOAT: return use(0.0F);
    case ARMCI_DOUBLE: return use(0.0);
    default: throw_error(ErrorCode::kInvalidArgument, type, " is no type that can be reduced");
  }
}

/// Only the start of `op` counts, since a Fortran string is padded with blanks.
template <class T>
void reduce(const std::optional<Team>& team, std::span<T> values, std::string_view op) {
  const auto is = [op](auto... names) { return (op.starts_with(names) || ...); };
  const auto combine = [&](auto operation) {
    if (team) team->all_reduce(values, values, operation);
  };
  if (is("&&", "land", "||", "lor")) {
    for (T& value : values) value = value != 0 ? 1 : 0;
  } else if (is("abs")) {
    for (T& value : values) value = value < 0 ? -value : value;
  }
  if (is("+")) return combine(Sum());
  if (is("*")) return combine(Product());
  if (is("min", "absmin", "&&", "land")) return combine(Min());
  if (is("max", "absmax", "||", "lor")) return combine(Max());
  if constexpr (std::integral<T>) {
    if (is("&", "band")) return combine(BitAnd());
    if (is("|", "or", "bor")) return combine(BitOr());
  }
  throw_error(ErrorCode::kInvalidArgument, "'", op.substr(0, 16),
              "' is no reduction for this type");
}

void reduce(const char* call, int scope, void* x, int n, const char* op, int type,
            const ARMCI_Group* group) {
  or_die(call, [=] {
    with_type(type, [=]<class T>(T) {
      reduce(team_in(scope, group), std::span(static_cast<T*>(x), checked_count(n)), op);
    });
  });
}

template <class T>
void select(const Team& team, std::span<std::byte> record, std::string_view op, bool contributes) {
  const bool least = op.starts_with("min");
  if (!least && !op.starts_with("max")) {
    throw_error(ErrorCode::kInvalidArgument, "'", op.substr(0, 16), "' is neither min nor max");
  }
  if (record.size() < sizeof(T))
    throw_error(ErrorCode::kInvalidArgument, "the record is shorter than its value");
  struct Bid {
    T value;
    int rank;
  } own{0, contributes ? team.rank() : -1};
  if (contributes) std::memcpy(&own.value, record.data(), sizeof(T));
  const Bid best = team.all_reduce(own, [least](const Bid& left, const Bid& right) {
    const bool better = least ? right.value < left.value : left.value < right.value;
    return right.rank >= 0 && (left.rank < 0 || better) ? right : left;
  });
  if (best.rank >= 0) team.broadcast(record, best.rank);
}

std::span<std::byte> bytes_at(void* address, int bytes) {
  return {static_cast<std::byte*>(address), checked_count(bytes)};
}

void sync(const char* call, const ARMCI_Group* group) {
  or_die(call, [=] {
    const std::uint64_t team = team_of(group).key();
    core::barrier_notify(team, {.flush = false}).or_throw();
    BarrierResult ignored;
    return core::barrier_wait(team, ignored);
  });
}

int receive(const char* call, int tag, void* buffer, int room, int* length, int from) {
  return value_or_die(call, [=] {
    MPI_Status status;
    MPI_Recv(buffer, room, MPI_BYTE, from, tag, state().world.comm, &status);
    if (length != nullptr) MPI_Get_count(&status, MPI_BYTE, length);
    return status.MPI_SOURCE;
  });
}

}  // namespace
}  // namespace farside::armci

using namespace farside;
using namespace farside::armci;

void armci_msg_abort(int code) {
  abort_job(__func__, core::error_of(ErrorCode::kMisuse, "the program aborts (code ", code, ')'),
            code);
}

double armci_timer() { return MPI_Wtime(); }

void armci_msg_snd(int tag, void* buffer, int bytes, int to) {
  or_die(__func__, [=] { MPI_Send(buffer, bytes, MPI_BYTE, to, tag, state().world.comm); });
}

void armci_msg_rcv(int tag, void* buffer, int room, int* length, int from) {
  receive(__func__, tag, buffer, room, length, from);
}

int armci_msg_rcvany(int tag, void* buffer, int room, int* length) {
  return receive(__func__, tag, buffer, room, length, MPI_ANY_SOURCE);
}

void armci_msg_barrier() { sync(__func__, world_group()); }
void armci_msg_group_barrier(ARMCI_Group* group) { sync(__func__, group); }
extern "C" [[gnu::alias("armci_msg_barrier")]] decltype(armci_msg_barrier) parmci_msg_barrier;
extern "C" [[gnu::alias(
    "armci_msg_group_barrier")]] decltype(armci_msg_group_barrier) parmci_msg_group_barrier;

void armci_msg_bintree(int scope, int* root, int* up, int* left, int* right) {
  const int me = armci_msg_me();
  const bool alone = scope == SCOPE_NODE;
  const auto child = [&](int rank) { return !alone && rank < armci_msg_nproc() ? rank : -1; };
  *root = alone ? me : 0;
  *up = alone ? me : (me - 1) / 2;
  *left = child(2 * me + 1);
  *right = child(2 * me + 2);
}

void armci_msg_group_bcast_scope(int scope, void* buffer, int bytes, int root, ARMCI_Group* group) {
  or_die("armci_msg_bcast", [=] {
    const std::optional<Team> team = team_in(scope, group);
    if (!team) return;
    const std::optional<int> member = team->rank_of(root);
    if (!member)
      throw_error(ErrorCode::kOutOfRange, "the root, process ", root, ", is not in the group");
    team->broadcast(bytes_at(buffer, bytes), *member);
  });
}

void armci_msg_bcast_scope(int scope, void* buffer, int bytes, int root) {
  armci_msg_group_bcast_scope(scope, buffer, bytes, root, world_group());
}

void armci_msg_bcast(void* buffer, int bytes, int root) {
  armci_msg_bcast_scope(SCOPE_ALL, buffer, bytes, root);
}

void armci_msg_brdcst(void* buffer, int bytes, int root) { armci_msg_bcast(buffer, bytes, root); }

// The caller is all of its domain, and has the data.
void armci_msg_clus_brdcst(void* /*buffer*/, int /*bytes*/) {}
void armci_grp_clus_brdcst(void* /*buffer*/, int /*bytes*/, int /*master*/, int /*processes*/,
                           ARMCI_Group* /*group*/) {}

void armci_msg_group_gop_scope(int scope, void* x, int n, const char* op, int type,
                               ARMCI_Group* group) {
  reduce(__func__, scope, x, n, op, type, group);
}

void armci_msg_gop_scope(int scope, void* x, int n, const char* op, int type) {
  reduce(__func__, scope, x, n, op, type, world_group());
}

void armci_msg_reduce_scope(int scope, void* x, int n, const char* op, int type) {
  reduce(__func__, scope, x, n, op, type, world_group());
}

void armci_msg_reduce(void* x, int n, const char* op, int type) {
  reduce(__func__, SCOPE_ALL, x, n, op, type, world_group());
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type.
#define FARSIDE_ARMCI_REDUCTIONS(letters, Type, code)                                       \
  void armci_msg_##letters##gop(Type* x, int n, const char* op) {                           \
    reduce(__func__, SCOPE_ALL, x, n, op, code, world_group());                             \
  }                                                                                         \
  void armci_msg_clus_##letters##gop(Type* x, int n, const char* op) {                      \
    reduce(__func__, SCOPE_NODE, x, n, op, code, world_group());                            \
  }                                                                                         \
  void armci_msg_group_##letters##gop(Type* x, int n, const char* op, ARMCI_Group* group) { \
    reduce(__func__, SCOPE_ALL, x, n, op, code, group);                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
FARSIDE_ARMCI_REDUCTIONS(i, int, ARMCI_INT)
FARSIDE_ARMCI_REDUCTIONS(l, long, ARMCI_LONG)
FARSIDE_ARMCI_REDUCTIONS(ll, long long, ARMCI_LONG_LONG)
FARSIDE_ARMCI_REDUCTIONS(f, float, ARMCI_FLOAT)
FARSIDE_ARMCI_REDUCTIONS(d, double, ARMCI_DOUBLE)

void armci_msg_sel_scope(int scope, void* x, int bytes, const char* op, int type, int contribute) {
  or_die("armci_msg_sel", [=] {
    const std::optional<Team> team = team_in(scope, world_group());
    if (!team) return;
    with_type(type, [&]<class T>(T) { select<T>(*team, bytes_at(x, bytes), op, contribute != 0); });
  });
}

void armci_msg_sel(void* x, int bytes, const char* op, int type, int contribute) {
  armci_msg_sel_scope(SCOPE_ALL, x, bytes, op, type, contribute);
}

void armci_exchange_address_grp(void* addresses[], int n, ARMCI_Group* group) {
  or_die("armci_exchange_address", [=] {
    const Team team = team_of(group);
    if (n != team.size())
      throw_error(ErrorCode::kInvalidArgument, "there are ", n, " entries for ", team.size(),
                  " processes");
    const std::array own{addresses[team.rank()]};
    team.all_gather(own, std::span(addresses, n));
  });
}

void armci_exchange_address(void* addresses[], int n) {
  armci_exchange_address_grp(addresses, n, world_group());
}
