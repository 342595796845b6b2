#include "memory/registrations.hpp"

#include "base/failure.hpp"

namespace farside {
namespace {

/// Far more than any host has. The stripe table takes a thousandth as many addresses.
constexpr std::uint64_t kMaxRegisteredBytes = std::uint64_t{1} << 45;

}  // namespace

std::uint64_t Registrations::add(std::span<std::byte> memory,
                                 std::atomic<std::uint32_t>& doorbell) {
  if (memory.size() > kMaxRegisteredBytes) {
    fail(ErrorCode::kTooLarge, "register_memory of ", memory.size(), " bytes; the limit is ",
         format_bytes(kMaxRegisteredBytes));
  }
  Mapping table(stripe_table_bytes(memory.size()));
  const detail::Window window{memory.data(), memory.size(), &doorbell,
                              table.at<std::atomic<detail::AtomicRange>>(0)};
  const std::lock_guard held(mutex_);
  const std::uint64_t key = kRegistered | ++count_;
  entries_.emplace(key, Entry{window, std::move(table)});
  return key;
}

void Registrations::remove(std::uint64_t key) {
  static_cast<void>(find(key, "deregister_memory"));
  const std::lock_guard held(mutex_);
  entries_.erase(key);
}

const detail::Window& Registrations::find(std::uint64_t key, const char* action) const {
  const std::lock_guard held(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    fail(ErrorCode::kStaleHandle, action, " uses memory that this rank has deregistered");
  }
  return found->second.window;
}

}  // namespace farside
