#include "transport/ucx/context.hpp"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

namespace farside::ucx {
namespace {

struct Unmap {
  ucp_context_h context;
  void operator()(ucp_mem_h handle) const noexcept { ucp_mem_unmap(context, handle); }
};
using Mapped = std::unique_ptr<ucp_mem, Unmap>;

/// Null if it cannot be pinned.
Mapped map_memory(ucp_context_h context, std::span<std::byte> memory) {
  ucp_mem_map_params_t parameters{};
  parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
  parameters.address = memory.data();
  parameters.length = memory.size();
  ucp_mem_h handle = nullptr;
  return {ucp_mem_map(context, &parameters, &handle) == UCS_OK ? handle : nullptr, {context}};
}

class UcxRegistration final : public Registration {
 public:
  UcxRegistration(Mapped memory, std::uint64_t bytes, std::uint64_t& room)
      : memory_(std::move(memory)), bytes_(bytes), room_(room) {
    void* packed = nullptr;
    std::size_t length = 0;
    check(ucp_rkey_pack(memory_.get_deleter().context, memory_.get(), &packed, &length),
          "pack a segment's key");
    key_.assign(static_cast<const char*>(packed), length);
    ucp_rkey_buffer_release(packed);
    room_ -= bytes_;
  }
  ~UcxRegistration() override { room_ += bytes_; }

  [[nodiscard]] std::string_view packed_key() const override { return key_; }

 private:
  Mapped memory_;
  std::uint64_t bytes_;
  std::uint64_t& room_;
  std::string key_;
};

}  // namespace

Context::Context(const UcxSetup& setup, bool remote_access)
    : pinning_room_(remote_access ? setup.pinning_limit -
                                        std::min(setup.pinning_limit, UcxSetup::kOwnPinnedBytes)
                                  : 0) {
  // The registration cache would pin buffers past any limit, and fail the send that gets there.
  const bool zero_copy = setup.pinning_limit == kNoPinningLimit && !setup.rdma_ports.empty();
  open(remote_access, zero_copy);
  const std::string transports = listing();
  const auto has = [&](const char* name) { return transports.find(name) != std::string::npos; };
  has_rdma_ = has(" rc_") || has(" dc_");
  // A zero-copy send over TCP can abort the sender when its peer is killed.
  if (zero_copy && has(" tcp/")) open(remote_access, false);
}

void Context::open(bool remote_access, bool zero_copy) {
  handle_.reset();
  ucp_config_t* read = nullptr;
  check(ucp_config_read(nullptr, nullptr, &read), "read its settings");
  const Config config(read);
  if (!zero_copy) check(ucp_config_modify(read, "ZCOPY_THRESH", "inf"), "turn zero-copy off");
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  // UCX's emulation of RMA serves anybody, and checks no bounds.
  parameters.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP | (remote_access ? UCP_FEATURE_RMA : 0);
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, read, &context),
        "start (see UCX_NET_DEVICES and UCX_TLS; in a new network namespace, mount sysfs again)");
  handle_.reset(context);
}

std::string Context::listing() const {
  // Before 1.14 this is the only place where UCP names its transports.
  char* text = nullptr;
  std::size_t length = 0;
  FILE* stream = open_memstream(&text, &length);
  if (stream == nullptr) fail_errno("list UCX's transports");
  ucp_context_print_info(get(), stream);
  std::fclose(stream);
  const std::unique_ptr<char, Releaser<std::free>> owner(text);
  return {text, length};
}

std::unique_ptr<Registration> Context::register_memory(std::span<std::byte> memory) {
  Mapped mapped = memory.size() <= pinning_room_ ? map_memory(get(), memory) : Mapped();
  if (!mapped) return nullptr;
  return std::make_unique<UcxRegistration>(std::move(mapped), memory.size(), pinning_room_);
}

void Context::unpin_freed_memory() {
  // The registration cache lets go of unmapped regions at its next miss, which a new page is.
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return;
  map_memory(get(), {static_cast<std::byte*>(page), 1});
  munmap(page, 1);
}

}  // namespace farside::ucx
