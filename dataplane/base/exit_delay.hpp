#pragma once

namespace farside {

/// While it exists, the process does not end by its own choice. The thread that serves guests has
/// one from applying a write, which may make the program exit, to sending its confirmation. Only
/// one may exist at a time.
class ExitDelay {
 public:
  ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
  ~ExitDelay();

  /// Waits until the present one has gone, for at most 3 s. Safe in a signal handler.
  static void wait();
};

}  // namespace farside
