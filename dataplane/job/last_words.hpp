#pragma once

#include "host/status_page.hpp"

namespace farside {

/// While it lives, the process notes on the status page the signal or the exit code that ends it.
/// That is for an agent which is not its parent, and has no other way to learn them. Signals that
/// the program handles or ignores are left alone.
class LastWords {
 public:
  explicit LastWords(host::StatusPage& status);
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords();
};

}  // namespace farside
