#include "agent/local_ranks.hpp"

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

std::string describe_process(int rank, pid_t pid) {
  return concat("rank ", rank, " (", host_name(), ", pid ", pid, ')');
}

}  // namespace

LocalRanks::LocalRanks(const std::vector<int>& planned, int size)
    : planned_(!planned.empty()), size_(size) {
  for (const int rank : planned) ranks_.try_emplace(rank);
}

void LocalRanks::admit(RankConnection& connection, const bootstrap::Hello& hello) {
  if (hello.protocol != bootstrap::kProtocolVersion) {
    fail(ErrorCode::kMismatch, "pid ", connection.pid(), " on ", host_name(), " has version ",
         quote(hello.library_version), " of the library (protocol ", hello.protocol,
         "), and the farside binary has version '" FARSIDE_VERSION "' (protocol ",
         bootstrap::kProtocolVersion, "); use one release for both");
  }
  check_rank(hello.rank, hello.size);
  const Terms terms{describe_process(hello.rank, connection.pid()), hello.size,
                    hello.library_version, hello.settings, hello.survive};
  const auto known = ranks_.find(hello.rank);
  if (known != ranks_.end() && known->second.joined) {
    fail(ErrorCode::kAlreadyExists, "rank ", hello.rank, " is taken twice on ", host_name(),
         ", by pid ", known->second.pid, " and pid ", connection.pid(),
         "; give each rank its own number, and each job its own FARSIDE_JOB");
  }
  if (planned_) {
    check_agreement({.holder = "farside run", .size = size_},
                    {.holder = terms.holder, .size = terms.size});
    if (known == ranks_.end()) {
      fail(ErrorCode::kMismatch, terms.holder, " is not among this host's ", name_ranks(numbers()),
           "; leave FARSIDE_RANK as farside run sets it");
    }
  } else if (ranks_.size() == bootstrap::kMaxRanksPerHost) {
    fail(ErrorCode::kTooLarge, "a host can have at most ", bootstrap::kMaxRanksPerHost, " ranks");
  }
  if (!terms_) terms_ = terms;
  check_agreement(*terms_, terms);

  size_ = hello.size;
  LocalRank& rank = ranks_[hello.rank];
  rank.connection = &connection;
  rank.pid = connection.pid();
  rank.joined = true;
  rank.joined_at = Clock::now();
  connection.rank = hello.rank;
  ++joined_;
}

std::vector<int> LocalRanks::numbers() const {
  std::vector<int> result;
  result.reserve(ranks_.size());
  for (const auto& [number, rank] : ranks_) result.push_back(number);
  return result;
}

bool LocalRanks::all_joined() const {
  return joined_ == ranks_.size() && (planned_ || are_whole_job());
}

std::string LocalRanks::describe(int rank) const {
  return describe_process(rank, ranks_.at(rank).pid);
}

void LocalRanks::send(const bootstrap::Message& message,
                      std::initializer_list<int> descriptors) const {
  for (const auto& [number, rank] : ranks_) {
    if (rank.connection != nullptr) rank.connection->send(message, descriptors);
  }
}

void LocalRanks::kill() const {
  for (const auto& [number, rank] : ranks_) {
    if (rank.connection != nullptr) rank.connection->kill();
  }
}

}  // namespace farside::services
