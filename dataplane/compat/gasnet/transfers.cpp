// The extended API's puts, gets and memsets, and their completion.

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <vector>

#include "compat/gasnet/handles.hpp"

struct farside_gasnet_value {  // NOLINT: a C name
  farside::Request request;
  gasnet_register_value_t value = 0;
};

namespace farside::gasnet {
namespace {

/// A put whose source must be free on return sends a copy, up to this size. A larger one waits
/// until it has been sent.
constexpr std::size_t kMaxCopiedBytes = 64 * 1024;

/// Calls `copy(bytes)`, with a constant for a word's size, which makes it one load and one store.
template <class Copy>
[[gnu::always_inline]] inline core::Started by_size(std::size_t bytes, const Copy& copy) {
  if (bytes == 8) return copy(std::integral_constant<std::size_t, 8>());
  if (bytes == 4) return copy(std::integral_constant<std::size_t, 4>());
  return copy(bytes);
}

/// Borrows the source.
[[gnu::always_inline]] inline core::Started start_put(gasnet_node_t node, void* to,
                                                      const void* from, std::size_t bytes) {
  const core::Place place = place_of(node, to, bytes);
  core::LateFence::after_complete_write();
  const core::Started started = by_size(
      bytes, [&](auto size) { return core::put(place, from, size, core::Completion::kRequest); });
  std::atomic_thread_fence(std::memory_order_release);
  return started;
}

[[gnu::always_inline]] inline core::Started start_get(void* to, gasnet_node_t node,
                                                      const void* from, std::size_t bytes) {
  const core::Place place = place_of(node, from, bytes);
  core::LateFence::before_get();
  const core::Started started = by_size(
      bytes, [&](auto size) { return core::get(place, to, size, core::Completion::kRequest); });
  std::atomic_thread_fence(std::memory_order_acquire);
  return started;
}

/// Leaves the source free.
Status put_copy(gasnet_handle_t& handle, gasnet_node_t node, void* to, const void* from,
                std::size_t bytes) {
  if (node >= state.parts.size() || state.parts[node].direct != nullptr) {
    return core::wait(start_put(node, to, from, bytes));
  }
  if (bytes > kMaxCopiedBytes) {
    const core::Started started = start_put(node, to, from, bytes);
    core::wait(started.or_throw(), core::Stage::kLocal).or_throw();
    return add(handle, started);
  }
  const std::span<const std::byte> source = bytes_at(from, bytes);
  std::vector<std::byte> copy(source.begin(), source.end());
  return add(handle, start_put(node, to, copy.data(), bytes), &copy);
}

Status fill(gasnet_handle_t& handle, gasnet_node_t node, void* to, int value, std::size_t bytes) {
  place_of(node, to, bytes);
  std::vector<std::byte> piece(std::min(bytes, kMaxCopiedBytes), static_cast<std::byte>(value));
  auto* next = static_cast<std::byte*>(to);
  for (; bytes > piece.size(); bytes -= piece.size(), next += piece.size()) {
    add(handle, start_put(node, next, piece.data(), piece.size())).or_throw();
  }
  // A handle drops its requests in order, so the last keeps the piece for all of them.
  return add(handle, start_put(node, next, piece.data(), bytes), &piece);
}

/// Where in `value` its `bytes` of lowest order are.
void* low_bytes(gasnet_register_value_t& value, std::size_t bytes) {
  if (bytes == 0 || bytes > sizeof value) [[unlikely]] {
    throw_error(ErrorCode::kInvalidArgument, "a value has ", bytes, " bytes; it must have 1 to ",
                sizeof value);
  }
  return reinterpret_cast<std::byte*>(&value) +
         (std::endian::native == std::endian::big ? sizeof value - bytes : 0);
}

ThisThread& outside_region() {
  if (this_thread.in_region) throw_error(ErrorCode::kMisuse, "called inside an access region");
  return this_thread;
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

[[gnu::flatten]] void gasnet_get(void* dest, gasnet_node_t node, const void* src, size_t nbytes) {
  or_die(__func__, [=] { return core::wait(start_get(dest, node, src, nbytes)); });
}

[[gnu::flatten]] void gasnet_put(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  or_die(__func__, [=] { return core::wait(start_put(node, dest, src, nbytes)); });
}

void gasnet_memset(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  with_handle(__func__, [=](gasnet_handle_t& handle) {
    fill(handle, node, dest, val, nbytes).or_throw();
    wait(handle);
  });
}

gasnet_handle_t gasnet_get_nb(void* dest, gasnet_node_t node, const void* src, size_t nbytes) {
  return with_handle(__func__,
                     [=](auto& handle) { return add(handle, start_get(dest, node, src, nbytes)); });
}

gasnet_handle_t gasnet_put_nb(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  return with_handle(__func__,
                     [=](auto& handle) { return put_copy(handle, node, dest, src, nbytes); });
}

gasnet_handle_t gasnet_put_nb_bulk(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  return with_handle(__func__,
                     [=](auto& handle) { return add(handle, start_put(node, dest, src, nbytes)); });
}

gasnet_handle_t gasnet_memset_nb(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  return with_handle(__func__, [=](auto& handle) { return fill(handle, node, dest, val, nbytes); });
}

void gasnet_wait_syncnb(gasnet_handle_t handle) {
  or_die(__func__, [&] { wait(handle); });
}

int gasnet_try_syncnb(gasnet_handle_t handle) {
  return readiness(__func__, [&] { return test(handle); });
}

void gasnet_wait_syncnb_all(gasnet_handle_t* handles, size_t numhandles) {
  or_die(__func__, [=] {
    for (gasnet_handle_t& handle : std::span(handles, numhandles)) wait(handle);
  });
}

int gasnet_try_syncnb_all(gasnet_handle_t* handles, size_t numhandles) {
  return readiness(__func__, [=] { return test_all(std::span(handles, numhandles)); });
}

void gasnet_wait_syncnb_some(gasnet_handle_t* handles, size_t numhandles) {
  or_die(__func__, [=] {
    for (Waiter waiter; !test_some(std::span(handles, numhandles));) waiter.step();
  });
}

int gasnet_try_syncnb_some(gasnet_handle_t* handles, size_t numhandles) {
  return readiness(__func__, [=] { return test_some(std::span(handles, numhandles)); });
}

[[gnu::flatten]] void gasnet_get_nbi(void* dest, gasnet_node_t node, const void* src,
                                     size_t nbytes) {
  or_die(__func__, [=] { return add(this_thread.for_gets(), start_get(dest, node, src, nbytes)); });
}

[[gnu::flatten]] void gasnet_put_nbi(gasnet_node_t node, void* dest, const void* src,
                                     size_t nbytes) {
  or_die(__func__, [=] { return put_copy(this_thread.for_puts(), node, dest, src, nbytes); });
}

[[gnu::flatten]] void gasnet_put_nbi_bulk(gasnet_node_t node, void* dest, const void* src,
                                          size_t nbytes) {
  or_die(__func__, [=] { return add(this_thread.for_puts(), start_put(node, dest, src, nbytes)); });
}

void gasnet_memset_nbi(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  or_die(__func__, [=] { return fill(this_thread.for_puts(), node, dest, val, nbytes); });
}

void gasnet_wait_syncnbi_gets() {
  or_die(__func__, [] { wait(outside_region().gets); });
}

void gasnet_wait_syncnbi_puts() {
  or_die(__func__, [] { wait(outside_region().puts); });
}

void gasnet_wait_syncnbi_all() {
  or_die(__func__, [] {
    wait(outside_region().gets);
    wait(this_thread.puts);
  });
}

int gasnet_try_syncnbi_gets() {
  return readiness(__func__, [] { return test(outside_region().gets); });
}

int gasnet_try_syncnbi_puts() {
  return readiness(__func__, [] { return test(outside_region().puts); });
}

int gasnet_try_syncnbi_all() {
  return readiness(__func__, [] { return test(outside_region().gets) && test(this_thread.puts); });
}

void gasnet_begin_nbi_accessregion() {
  or_die(__func__, [] { outside_region().in_region = true; });
}

gasnet_handle_t gasnet_end_nbi_accessregion() {
  return value_or_die(__func__, [] {
    if (!std::exchange(this_thread.in_region, false)) {
      throw_error(ErrorCode::kMisuse, "called outside an access region");
    }
    return std::exchange(this_thread.region, nullptr);
  });
}

[[gnu::flatten]] void gasnet_put_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                                     size_t nbytes) {
  or_die(__func__,
         [&] { return core::wait(start_put(node, dest, low_bytes(value, nbytes), nbytes)); });
}

gasnet_handle_t gasnet_put_nb_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                                  size_t nbytes) {
  return with_handle(__func__, [&](auto& handle) {
    return put_copy(handle, node, dest, low_bytes(value, nbytes), nbytes);
  });
}

void gasnet_put_nbi_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                        size_t nbytes) {
  or_die(__func__, [&] {
    return put_copy(this_thread.for_puts(), node, dest, low_bytes(value, nbytes), nbytes);
  });
}

[[gnu::flatten]] gasnet_register_value_t gasnet_get_val(gasnet_node_t node, const void* src,
                                                        size_t nbytes) {
  gasnet_register_value_t value = 0;
  or_die(__func__,
         [&] { return core::wait(start_get(low_bytes(value, nbytes), node, src, nbytes)); });
  return value;
}

gasnet_valget_handle_t gasnet_get_nb_val(gasnet_node_t node, const void* src, size_t nbytes) {
  if (node < state.parts.size() && state.parts[node].direct != nullptr) {
    return {gasnet_get_val(node, src, nbytes), nullptr};
  }
  return value_or_die(__func__, [=] {
    auto pending = std::make_unique<farside_gasnet_value>();
    pending->request = start_get(low_bytes(pending->value, nbytes), node, src, nbytes).or_throw();
    return gasnet_valget_handle_t{0, pending.release()};
  });
}

gasnet_register_value_t gasnet_wait_syncnb_valget(gasnet_valget_handle_t handle) {
  const std::unique_ptr<farside_gasnet_value> pending(handle.farside_pending);
  if (!pending) return handle.farside_value;
  or_die(__func__, [&] { return core::wait(pending->request); });
  return pending->value;
}
