#pragma once

#include <sys/types.h>

#include <list>
#include <optional>

#include "bootstrap/channel.hpp"
#include "common/event_loop.hpp"

namespace farside::services {

/// A process that has connected to the agent.
class RankConnection {
 public:
  RankConnection(Fd socket, pid_t pid);

  /// Never throws. A process that cannot be written to is cut off, and then reported as gone.
  void send(bootstrap::Message message, std::initializer_list<int> descriptors = {}) const;
  void kill() const;

  /// Keeps the socket open when this is destroyed.
  [[nodiscard]] Fd duplicate_socket() const;

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Set by the agent when it accepts the process as a rank.
  std::optional<int> rank;

 private:
  friend class RankPort;

  bootstrap::Channel channel_;
  pid_t pid_;
  /// A child that the rank has forked keeps the socket open, so the process is watched as well.
  Fd process_;
  std::optional<Watch> socket_watch_;
  std::optional<Watch> process_watch_;
};

/// The agent's socket: accepts this user's processes, and reports what they say and when they go.
class RankPort {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_message(RankConnection& from, bootstrap::Message message) = 0;
    /// After its last message. The connection is destroyed next.
    virtual void on_gone(RankConnection& connection) = 0;
  };

  RankPort(EventLoop& loop, Fd socket, Listener& listener);

  /// Delivers now what `connection` has sent, and its end if that has come.
  void drain(RankConnection& connection) { read(connection, false); }

  /// Frees the socket's name for the next job.
  void stop_listening();

  [[nodiscard]] bool empty() const { return connections_.empty(); }
  [[nodiscard]] bool has_ranks() const;

 private:
  void accept_waiting();
  void read(RankConnection& connection, bool process_ended);

  EventLoop& loop_;
  Listener& listener_;
  Fd socket_;
  std::optional<Watch> watch_;
  std::list<RankConnection> connections_;
};

}  // namespace farside::services
