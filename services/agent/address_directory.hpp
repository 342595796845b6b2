#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/link.hpp"
#include "topology/node_map.hpp"

namespace farside::services {

/// Finds the addresses of other hosts' ranks in a job that is too large to give each host all.
///
/// It asks the control service, and the other agents if that is away or slow. Each agent knows
/// those 1, 2, 4 and so on further round the ring, and passes a question to the last of them that
/// is not past the rank's host, as Chord does. It keeps no answer, since the ranks do.
class AddressDirectory {
 public:
  static constexpr std::chrono::milliseconds kPatience{500};

  struct Parts {
    NodeMap hosts;
    int host = 0;
    /// Those of this host's ranks, and others that are likely to be asked for.
    std::map<int, std::string> entries;
    /// The agents 1, 2, 4 and so on hosts ahead.
    std::vector<v1::Endpoint> shortcuts;
    /// False if it is away.
    std::function<bool(const v1::Locate&)> ask_service;
    std::function<std::unique_ptr<PeerLink>(const v1::Endpoint&, PeerLink::Handlers)> call_agent;
    /// Answers a rank of this host.
    std::function<void(int asker, int rank, std::string_view entry)> tell;
  };

  AddressDirectory(EventLoop& loop, Parts parts)
      : parts_(std::move(parts)),
        shortcuts_(parts_.shortcuts.size()),
        send_timer_(loop),
        retry_timer_(loop) {}

  /// `asker` is a rank of this host.
  void find(int asker, int rank);
  /// From the control service, or another agent.
  void receive(const v1::Located& located);
  /// A call from another agent.
  PeerLink::Handlers accept(std::unique_ptr<PeerLink> link);

 private:
  /// Negative for a call in `callers_`.
  using Asker = int;
  struct Question {
    absl::InlinedVector<Asker, 2> askers;
    /// How often `retry` has found it open.
    int age = 0;
  };

  void answer(Asker asker, int rank, std::string_view entry);
  void send();
  void retry();
  void ask_agents(const std::vector<int>& ranks);

  Parts parts_;
  absl::flat_hash_map<int, Question> open_;
  /// What has gathered since the last `send`.
  std::vector<int> for_service_;
  std::vector<int> for_agents_;
  std::map<Asker, v1::Located> answers_;

  std::vector<std::unique_ptr<PeerLink>> shortcuts_;
  std::map<Asker, std::unique_ptr<PeerLink>> callers_;
  Asker last_caller_ = 0;
  Timer send_timer_;
  Timer retry_timer_;
};

}  // namespace farside::services
