// The library's side of checkpoint.hpp: the checks that both stores need.

#include <array>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "checkpoint/blocks.hpp"

namespace farside {
namespace {

constexpr int kMaxCopies = 8;
constexpr std::size_t kMaxCheckpointed = 1024;

/// Collective: a barrier, and the check that all members have made the same call.
struct CheckpointCall {
  CheckpointCall(const std::vector<Checkpointed>& data, const char* action, std::uint64_t label) {
    if (data.empty() || data.size() > kMaxCheckpointed) {
      fail(ErrorCode::kInvalidArgument, action, " takes 1 to ", kMaxCheckpointed,
           " arrays and segments, and not ", data.size());
    }
    team = Object(Segment<std::byte>(data.front().key)).team();
    team.barrier();
    std::string terms = concat(action, label);
    for (const Checkpointed& given : data) {
      arguments.emplace_back(given, team, action);
      terms += concat(' ', given.key, ' ', given.element.bytes);
    }
    // The greatest complement is that of the least.
    const std::uint64_t hash = hash_of(std::as_bytes(std::span(terms)));
    std::array extremes{hash, ~hash};
    team.all_reduce(extremes, extremes, Max());
    if (extremes[0] != ~extremes[1]) {
      fail(ErrorCode::kMismatch, action, " of a checkpoint here, and another call, other data or ",
           "another label on another rank");
    }
  }

  Team team;
  std::vector<checkpoint::Argument> arguments;
};

Checkpoint::Store& usable(const std::unique_ptr<Checkpoint::Store>& store) {
  if (!store) fail(ErrorCode::kStaleHandle, "a Checkpoint that has been moved from");
  return *store;
}

}  // namespace

Checkpoint::Checkpoint(const CheckpointOptions& options) {
  if (options.copies < 1 || options.copies > kMaxCopies) {
    fail(ErrorCode::kOutOfRange, "a checkpoint has 1 to ", kMaxCopies, " copies, and not ",
         options.copies);
  }
  store_ = options.file.empty() ? checkpoint::make_memory_store(options.copies)
                                : checkpoint::make_file_store(options.file);
}

Checkpoint::Checkpoint(Checkpoint&&) noexcept = default;
Checkpoint& Checkpoint::operator=(Checkpoint&&) noexcept = default;
Checkpoint::~Checkpoint() = default;

void Checkpoint::save(const std::vector<Checkpointed>& data, std::uint64_t label) {
  Store& store = usable(store_);
  const CheckpointCall call(data, "save", label);
  store.save(call.team, call.arguments, label);
}

std::optional<std::uint64_t> Checkpoint::restore(const std::vector<Checkpointed>& data) {
  Store& store = usable(store_);
  const CheckpointCall call(data, "restore", 0);
  return store.restore(call.team, call.arguments);
}

std::optional<CheckpointContents> Checkpoint::contents(const Team& team) {
  return usable(store_).contents(team);
}

}  // namespace farside
