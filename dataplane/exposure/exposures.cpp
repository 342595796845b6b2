#include "exposure/exposures.hpp"

#include <algorithm>

#include "base/exit_delay.hpp"
#include "bootstrap/messages.hpp"

namespace farside {
namespace {

std::string title_of(const Exposure& exposure) { return '\'' + printable(exposure.name) + '\''; }

}  // namespace

std::unique_lock<std::mutex> Exposures::lock_ahead_of_clients() {
  ++application_waiting_;
  std::unique_lock held(mutex_);
  --application_waiting_;
  return held;
}

const ClientListener& Exposures::open(const std::string& host) {
  const auto held = lock_ahead_of_clients();
  if (listener_) return *listener_;
  // If it cannot be loaded, this call says so.
  crypto_library();
  RecordRouter router;
  serve_memory(router, *this, Copying::kUntorn);
  router.route(RecordKind::kAuthorize, [](Peer& source, const Record& record) {
    source.client_key = record.describe<std::uint64_t>();
  });
  router.route(RecordKind::kClientMessage,
               [this](Peer& source, const Record& record) { take_message(source, record); });
  const auto guard = [this](const std::function<void()>& attend) {
    while (application_waiting_ != 0) std::this_thread::yield();
    const std::lock_guard serving(mutex_);
    const ExitDelay until_confirmed;
    attend();
    // The application may be asleep in a wait for it.
    if (std::exchange(written_, false)) parts_.doorbell.ring();
  };
  return listener_.emplace(ClientListener::Parts{host, parts_.ports, parts_.refused_handshakes,
                                                 std::move(router), guard});
}

void Exposures::check_room_for(std::string_view name) {
  if (const std::optional<Exposure> taken = find(name)) {
    fail(ErrorCode::kAlreadyExists,
         name.empty() ? "accept_guest_messages is called a second time"
                      : title_of(*taken) + " is exposed already; withdraw it first");
  }
  const auto held = lock_ahead_of_clients();
  if (by_handle_.size() >= bootstrap::kMaxExposures) {
    fail(ErrorCode::kExhausted, "this rank exposes ", bootstrap::kMaxExposures,
         " things, which is the limit");
  }
}

void Exposures::add(Exposure exposure) {
  const auto held = lock_ahead_of_clients();
  const std::uint64_t handle = exposure.handle;
  by_handle_[handle] = std::move(exposure);
}

std::optional<Exposure> Exposures::find(std::string_view name) {
  const auto held = lock_ahead_of_clients();
  for (const auto& [handle, exposure] : by_handle_) {
    if (exposure.name == name) return exposure;
  }
  return std::nullopt;
}

std::vector<std::uint64_t> Exposures::handles_of(std::uint64_t segment) {
  const auto held = lock_ahead_of_clients();
  std::vector<std::uint64_t> handles;
  for (const auto& [handle, exposure] : by_handle_) {
    if (exposure.segment == segment) handles.push_back(handle);
  }
  return handles;
}

void Exposures::remove(std::uint64_t handle) {
  const auto held = lock_ahead_of_clients();
  by_handle_.erase(handle);
}

const Exposure& Exposures::authorize(Peer& source, std::uint64_t handle, bool writes) {
  const auto found = by_handle_.find(handle);
  if (found == by_handle_.end()) {
    fail(ErrorCode::kStaleHandle, "it is not exposed here: it has been withdrawn or freed");
  }
  const Exposure& exposure = found->second;
  if (source.client_key != exposure.read_key && source.client_key != exposure.write_key) {
    fail(ErrorCode::kDenied, "the key is wrong");
  }
  source.authorized = true;
  if (writes && !exposure.writable) {
    fail(ErrorCode::kDenied, title_of(exposure), " is exposed read-only");
  }
  if (writes && source.client_key != exposure.write_key) {
    fail(ErrorCode::kDenied, "the gateway's own token lacks the scope 'write'");
  }
  written_ |= writes;
  return exposure;
}

const detail::Window& Exposures::resolve(Peer& source, std::uint64_t segment,
                                         const Access& access) {
  const Exposure& exposure = authorize(source, segment, access.writes);
  const auto [type, bytes] = exposure.element;
  const bool fits = (access.word_bytes == 0 || (is_word(type) && bytes == access.word_bytes)) &&
                    (!access.number || access.number == number_type_of(type));
  // Memory with no type of its own takes any.
  if (!fits && type != detail::ElementType::kOpaque) {
    fail(ErrorCode::kInvalidArgument, title_of(exposure), " has elements of another type");
  }
  return exposure.window;
}

void Exposures::take_message(Peer& source, const Record& record) {
  const auto [handle, opcode, word_count] = record.describe<ClientMessage>();
  const Bytes data = record.data;
  if (data.size() > kMaxClientMessageBytes || word_count > data.size() / sizeof(std::uint64_t)) {
    fail_malformed("a tagged message of the wrong size");
  }
  const std::vector<Opcode>& accepted = authorize(source, handle, true).opcodes;
  if (std::count(accepted.begin(), accepted.end(), opcode) == 0) {
    fail(ErrorCode::kDenied, "the job accepts no message of opcode ", opcode, " from guests");
  }
  parts_.inbox.add({opcode, word_count, {data.begin(), data.end()}});
}

}  // namespace farside
