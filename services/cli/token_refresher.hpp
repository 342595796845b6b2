#pragma once

#include <functional>
#include <string>
#include <utility>

#include "agent/event_loop.hpp"
#include "base/failure.hpp"
#include "common/tokens.hpp"

namespace farside::cli {

/// Keeps a server's tokens as their file has them. It reads the file and does not watch
/// it, since a file may be replaced, or be a link that is.
class TokenRefresher {
 public:
  template <class Server>
  TokenRefresher(services::EventLoop& loop, const Server& server, services::Tokens tokens,
                 std::function<void(const std::string&)> log)
      : accept_([&server](const services::Tokens& fresh) { server.accept(fresh); }),
        tokens_(std::move(tokens)),
        log_(std::move(log)),
        timer_(loop) {
    schedule();
  }

  void refresh() {
    schedule();
    try {
      if (auto fresh = tokens_.reloaded()) {
        accept_(tokens_ = std::move(*fresh));
        log_(concat("reloaded the token file: ", tokens_.size(), " in use"));
      }
      complaint_.clear();
    } catch (const Error& error) {
      if (std::exchange(complaint_, error.what()) != error.what()) {
        log_(concat("keeping the old tokens: ", complaint_));
      }
    }
  }

 private:
  void schedule() {
    timer_.start(std::chrono::seconds(2), [this] { refresh(); });
  }

  std::function<void(const services::Tokens&)> accept_;
  services::Tokens tokens_;
  std::function<void(const std::string&)> log_;
  std::string complaint_;
  services::Timer timer_;
};

}  // namespace farside::cli
