#pragma once

#include <functional>
#include <string>
#include <utility>

#include "auth/tokens.hpp"
#include "base/failure.hpp"
#include "common/event_loop.hpp"

namespace farside::services {

/// Keeps a process's tokens as their file has them. It reads the file and does not watch it, since
/// a file may be replaced, or be a link that is.
class TokenRefresher {
 public:
  /// `tokens` must outlive this. `changed` is called after each change of them.
  TokenRefresher(EventLoop& loop, Tokens& tokens, std::function<void()> changed,
                 std::function<void(const std::string&)> log)
      : tokens_(tokens), changed_(std::move(changed)), log_(std::move(log)), timer_(loop) {}

  void refresh() {
    if (tokens_.note_expiries()) changed_();
    try {
      if (tokens_.reload()) {
        changed_();
        log_(concat("reloaded the token file: ", tokens_.size(), " in use"));
      }
      complaint_.clear();
    } catch (const Error& error) {
      if (std::exchange(complaint_, error.what()) != error.what()) {
        log_(concat("keeping the old tokens: ", complaint_));
      }
    }
  }

  /// Calls `refresh` every 2 s from now on.
  void keep_refreshing() {
    timer_.start(std::chrono::seconds(2), [this] {
      refresh();
      keep_refreshing();
    });
  }

 private:
  Tokens& tokens_;
  std::function<void()> changed_;
  std::function<void(const std::string&)> log_;
  std::string complaint_;
  Timer timer_;
};

}  // namespace farside::services
