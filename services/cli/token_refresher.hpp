#pragma once

#include <functional>
#include <string>
#include <utility>

#include "agent/event_loop.hpp"
#include "base/text.hpp"
#include "control/server.hpp"

namespace farside::cli {

/// Keeps a control service's tokens as their file has them. It reads the file and does not watch
/// it, since a file may be replaced, or be a link that is.
class TokenRefresher {
 public:
  TokenRefresher(services::EventLoop& loop, const services::ControlServer& server,
                 services::Tokens tokens, std::function<void(const std::string&)> log)
      : server_(server), tokens_(std::move(tokens)), log_(std::move(log)), timer_(loop) {
    schedule();
  }

  void refresh() {
    schedule();
    try {
      if (auto fresh = tokens_.reloaded()) {
        server_.accept(tokens_ = std::move(*fresh));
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

  const services::ControlServer& server_;
  services::Tokens tokens_;
  std::function<void(const std::string&)> log_;
  std::string complaint_;
  services::Timer timer_;
};

}  // namespace farside::cli
