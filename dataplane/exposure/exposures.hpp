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

#include "am/client_inbox.hpp"
#include "exposure/client_listener.hpp"
#include "exposure/client_records.hpp"
#include "rma/target.hpp"
#include "transport/shm/doorbell.hpp"

namespace farside {

/// This rank's part of something that clients may reach.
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

/// What this rank exposes, and which client may do what to it. Thread-safe. It costs nothing until
/// `open` is called.
class Exposures final : Grants {
 public:
  struct Parts {
    Doorbell& doorbell;
    ClientInbox& inbox;
    telemetry::Counter& refused_handshakes;
    PortRange ports;
  };

  explicit Exposures(const Parts& parts) : parts_(parts) {}

  /// Where clients are served, from now on if they were not before.
  const ClientListener& open(const std::string& host);

  /// Throws if `add` cannot take one of this name.
  void check_room_for(std::string_view name);
  void add(Exposure exposure);
  [[nodiscard]] std::optional<Exposure> find(std::string_view name);
  [[nodiscard]] std::vector<std::uint64_t> handles_of(std::uint64_t segment);
  /// Waits for at most the records of one client that are being applied.
  void remove(std::uint64_t handle);

 private:
  [[nodiscard]] std::unique_lock<std::mutex> lock_ahead_of_clients();
  const detail::Window& resolve(Peer& source, std::uint64_t segment, const Access& access) override;
  const Exposure& authorize(Peer& source, std::uint64_t handle, bool writes);
  void take_message(Peer& source, const Record& record);

  Parts parts_;
  /// Held while a client's records are applied, which never blocks.
  std::mutex mutex_;
  /// Whether one of those has written.
  bool written_ = false;
  /// Keeps a flood of requests from the lock, which is not fair.
  std::atomic<int> application_waiting_ = 0;
  std::map<std::uint64_t, Exposure> by_handle_;
  /// Last, so that its thread ends first.
  std::optional<ClientListener> listener_;
};

}  // namespace farside
