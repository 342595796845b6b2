#pragma once

#include <atomic>
#include <farside/detail/element_type.hpp>
#include <farside/detail/fast_path.hpp>
#include <farside/packet.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "am/guest_mail.hpp"
#include "base/doorbell.hpp"
#include "guest/port.hpp"

namespace farside {

/// This rank's part of something that guests may reach.
struct Exposure {
  /// Empty for the job's tagged messages.
  std::string name;
  std::uint64_t handle = 0;
  std::uint64_t read_key = 0;
  std::uint64_t write_key = 0;
  bool writable = false;

  std::uint64_t segment = 0;
  detail::Element element;
  detail::Window window;

  std::vector<Opcode> opcodes;
};

/// What this rank exposes, and the target's side of a guest's requests. Thread-safe. It costs
/// nothing until `open` is called.
class Exposures {
 public:
  struct Parts {
    Doorbell& doorbell;
    GuestMail& mail;
  };

  explicit Exposures(const Parts& parts) : parts_(parts) {}

  /// The port on which guests are served, from now on if they were not before.
  int open(const std::string& host);

  /// Throws if `add` cannot take one of this name.
  void check_room_for(std::string_view name);
  void add(Exposure exposure);
  [[nodiscard]] std::optional<Exposure> find(std::string_view name);
  [[nodiscard]] std::vector<std::uint64_t> handles_of(std::uint64_t segment);
  /// Waits for at most the one request that is being applied.
  void remove(std::uint64_t handle);

 private:
  [[nodiscard]] std::unique_lock<std::mutex> lock_ahead_of_guests();
  Served serve(const GuestRequest& request, Bytes data, GuestSocket& guest);

  Parts parts_;
  /// Held while a request is applied, and never while a socket or a stripe is waited for.
  std::mutex mutex_;
  /// Keeps a flood of requests from the lock, which is not fair.
  std::atomic<int> application_waiting_ = 0;
  std::map<std::uint64_t, Exposure> by_handle_;
  /// Last, so that its thread ends first.
  std::optional<GuestPort> port_;
};

}  // namespace farside
