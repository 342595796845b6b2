// GASNet-1's puts, gets and memsets.

#include "compat/gasnet/transfers.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

struct farside_gasnet_value {  // NOLINT: a C name
  farside::Request request;
  gasnet_register_value_t value = 0;
};

namespace farside::gasnet {
namespace {

Status fill(gasnet_handle_t& handle, gasnet_node_t node, void* to, int value, std::size_t bytes) {
  place_of(part_of(node), to, bytes);
  std::vector<std::byte> piece(std::min(bytes, kMaxCopiedBytes), static_cast<std::byte>(value));
  auto* next = static_cast<std::byte*>(to);
  for (; bytes > piece.size(); bytes -= piece.size(), next += piece.size()) {
    add(handle, start_put(part_of(node), next, piece.data(), piece.size())).or_throw();
  }
  // A handle drops its requests in order, so the last keeps the piece for all of them.
  return add(handle, start_put(part_of(node), next, piece.data(), bytes), &piece);
}

/// Where in `value` its `bytes` of lowest order are.
void* low_bytes(gasnet_register_value_t& value, std::size_t bytes) {
  if (bytes == 0 || bytes > sizeof value) [[unlikely]]
    fail_value(bytes);
  return reinterpret_cast<std::byte*>(&value) +
         (std::endian::native == std::endian::big ? sizeof value - bytes : 0);
}

}  // namespace

void fail_value(std::size_t bytes) {
  throw_error(ErrorCode::kInvalidArgument, "a value has ", bytes, " bytes; it must have 1 to ",
              sizeof(gex_RMA_Value_t));
}

[[gnu::noinline]] Status add_remote_put(gex_Event_t& event, const core::Region& part, void* to,
                                        const void* from, std::size_t bytes, Reuse reuse) {
  using core::Completion;
  // An event's first put asks for its confirmation in its own frame, which is quickest if it is the
  // only one. One flush confirms all that follow.
  if (event != nullptr && reuse != Reuse::kWhenSent) {
    event->operations->add_unconfirmed(part.rank);
    return core::put(place_of(part, to, bytes), from, bytes,
                     reuse == Reuse::kOnReturn ? Completion::kBlocking : Completion::kImplicit)
        .status;
  }
  if (reuse == Reuse::kOnReturn && bytes <= kMaxCopiedBytes) {
    const std::span<const std::byte> source = bytes_at(from, bytes);
    std::vector<std::byte> copy(source.begin(), source.end());
    return add(event, start_put(part, to, copy.data(), bytes), &copy);
  }
  const Request request = start_put(part, to, from, bytes).or_throw();
  if (request.was_immediate()) return {};
  if (reuse == Reuse::kOnReturn) request.wait_local();
  if (reuse == Reuse::kWhenSent) Operations::of(event).add_source(request).or_throw();
  return Operations::of(event).add(request);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

[[gnu::flatten]] void gasnet_get(void* dest, gasnet_node_t node, const void* src, size_t nbytes) {
  or_die(__func__, [=] { return core::wait(start_get(dest, part_of(node), src, nbytes)); });
}

[[gnu::flatten]] void gasnet_put(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  or_die(__func__, [=] { return core::wait(start_put(part_of(node), dest, src, nbytes)); });
}

void gasnet_memset(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  with_event(__func__, [=](gasnet_handle_t& handle) {
    fill(handle, node, dest, val, nbytes).or_throw();
    wait(handle);
  });
}

gasnet_handle_t gasnet_get_nb(void* dest, gasnet_node_t node, const void* src, size_t nbytes) {
  return with_event(__func__, [=](auto& handle) {
    return add(handle, start_get(dest, part_of(node), src, nbytes));
  });
}

gasnet_handle_t gasnet_put_nb(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  return with_event(__func__, [=](auto& handle) {
    return add_put(handle, part_of(node), dest, src, nbytes, Reuse::kOnReturn);
  });
}

gasnet_handle_t gasnet_put_nb_bulk(gasnet_node_t node, void* dest, const void* src, size_t nbytes) {
  return with_event(__func__, [=](auto& handle) {
    return add(handle, start_put(part_of(node), dest, src, nbytes));
  });
}

gasnet_handle_t gasnet_memset_nb(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  return with_event(__func__, [=](auto& handle) { return fill(handle, node, dest, val, nbytes); });
}

[[gnu::flatten]] void gasnet_get_nbi(void* dest, gasnet_node_t node, const void* src,
                                     size_t nbytes) {
  or_die(__func__,
         [=] { return add(this_thread.for_gets(), start_get(dest, part_of(node), src, nbytes)); });
}

[[gnu::flatten]] void gasnet_put_nbi(gasnet_node_t node, void* dest, const void* src,
                                     size_t nbytes) {
  or_die(__func__, [=] {
    return add_put(this_thread.for_puts(), part_of(node), dest, src, nbytes, Reuse::kOnReturn);
  });
}

[[gnu::flatten]] void gasnet_put_nbi_bulk(gasnet_node_t node, void* dest, const void* src,
                                          size_t nbytes) {
  or_die(__func__, [=] {
    return add_put(this_thread.for_puts(), part_of(node), dest, src, nbytes, Reuse::kWhenComplete);
  });
}

void gasnet_memset_nbi(gasnet_node_t node, void* dest, int val, size_t nbytes) {
  or_die(__func__, [=] { return fill(this_thread.for_puts(), node, dest, val, nbytes); });
}

[[gnu::flatten]] void gasnet_put_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                                     size_t nbytes) {
  or_die(__func__, [&] {
    return core::wait(start_put(part_of(node), dest, low_bytes(value, nbytes), nbytes));
  });
}

gasnet_handle_t gasnet_put_nb_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                                  size_t nbytes) {
  return with_event(__func__, [&](auto& handle) {
    return add_put(handle, part_of(node), dest, low_bytes(value, nbytes), nbytes, Reuse::kOnReturn);
  });
}

void gasnet_put_nbi_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                        size_t nbytes) {
  or_die(__func__, [&] {
    return add_put(this_thread.for_puts(), part_of(node), dest, low_bytes(value, nbytes), nbytes,
                   Reuse::kOnReturn);
  });
}

[[gnu::flatten]] gasnet_register_value_t gasnet_get_val(gasnet_node_t node, const void* src,
                                                        size_t nbytes) {
  gasnet_register_value_t value = 0;
  or_die(__func__, [&] {
    return core::wait(start_get(low_bytes(value, nbytes), part_of(node), src, nbytes));
  });
  return value;
}

gasnet_valget_handle_t gasnet_get_nb_val(gasnet_node_t node, const void* src, size_t nbytes) {
  if (node < state.parts.size() && state.parts[node].direct != nullptr) {
    return {gasnet_get_val(node, src, nbytes), nullptr};
  }
  return value_or_die(__func__, [=] {
    auto pending = std::make_unique<farside_gasnet_value>();
    pending->request =
        start_get(low_bytes(pending->value, nbytes), part_of(node), src, nbytes).or_throw();
    return gasnet_valget_handle_t{0, pending.release()};
  });
}

gasnet_register_value_t gasnet_wait_syncnb_valget(gasnet_valget_handle_t handle) {
  const std::unique_ptr<farside_gasnet_value> pending(handle.farside_pending);
  if (!pending) return handle.farside_value;
  or_die(__func__, [&] { return core::wait(pending->request); });
  return pending->value;
}
