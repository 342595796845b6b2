#include "guest/exposures.hpp"

#include <algorithm>

#include "guest/untorn_copy.hpp"
#include "rma/applier.hpp"
#include "rma/block_format.hpp"

namespace farside {
namespace {

using detail::ElementType;

template <class Descriptor>
Descriptor take_descriptor(Bytes& data) {
  if (data.size() < sizeof(Descriptor)) fail_malformed("a request that is cut short");
  const auto descriptor = load<Descriptor>(data.data());
  data = data.subspan(sizeof descriptor);
  return descriptor;
}

std::string title_of(const Exposure& exposure) { return '\'' + printable(exposure.name) + '\''; }

void require_write(const Exposure& exposure, bool may_write) {
  if (may_write) return;
  fail(ErrorCode::kDenied, exposure.writable ? "the gateway's own token lacks the scope 'write'"
                                             : title_of(exposure) + " is exposed read-only");
}

void require_inside(const Exposure& exposure, std::uint64_t offset, std::uint64_t bytes) {
  const std::uint64_t size = exposure.window.size;
  if (offset <= size && bytes <= size - offset) return;
  fail(ErrorCode::kOutOfRange, bytes, " bytes at offset ", offset, " are outside this rank's ",
       size, " bytes of ", title_of(exposure));
}

/// Memory with no type of its own takes any.
void require_type(const Exposure& exposure, bool fits) {
  if (fits || exposure.element.type == ElementType::kOpaque) return;
  fail(ErrorCode::kInvalidArgument, title_of(exposure), " has elements of another type");
}

Served serve_atomic(const Exposure& exposure, const GuestAtomic& atomic, bool may_write,
                    GuestSocket& guest) {
  if ((atomic.width != 4 && atomic.width != 8) || atomic.offset % atomic.width != 0 ||
      atomic.op > static_cast<std::uint32_t>(detail::AtomicOp::kCompareSwap)) {
    fail_malformed("an unknown or misaligned atomic operation");
  }
  const auto op = static_cast<detail::AtomicOp>(atomic.op);
  if (op != detail::AtomicOp::kLoad) require_write(exposure, may_write);
  require_type(exposure, is_word(exposure.element.type) && exposure.element.bytes == atomic.width);
  require_inside(exposure, atomic.offset, atomic.width);
  const std::optional<std::uint64_t> earlier =
      apply_atomic_call({.operand = atomic.operand,
                         .expected = atomic.expected,
                         .op = op,
                         .width = static_cast<std::uint8_t>(atomic.width)},
                        exposure.window, atomic.offset, nullptr);
  if (!earlier) return Served::kBlocked;
  copy_bytes(guest.answer(sizeof *earlier), bytes_of(*earlier));
  return Served::kDone;
}

/// Does a put's or a get's record, which has been checked. `answer` is null for a put.
void copy_record(const Exposure& exposure, Bytes record, std::byte* answer) {
  const bool puts = answer == nullptr;
  parse_blocks(record, puts, kGuestRecordBytes, [&](const Block& block, const std::byte* rows) {
    for (std::uint64_t row = 0; row < block.rows; ++row) {
      std::byte* exposed = exposure.window.base + block.offset + row * block.stride;
      if (puts) {
        store_untorn(exposed, rows + row * block.row_bytes, block.row_bytes);
      } else {
        load_untorn(answer, exposed, block.row_bytes);
        answer += block.row_bytes;
      }
    }
  });
}

Served serve_blocks(const Exposure& exposure, bool may_write, Bytes data, GuestSocket& guest) {
  const auto action = take_descriptor<detail::Action>(data);
  if (action.verb > detail::Verb::kGetAccumulate) fail_malformed("an unknown verb");
  if (reads_source(action.verb)) require_write(exposure, may_write);
  if (accumulates(action.verb)) {
    require_type(exposure, number_type_of(exposure.element.type) == action.type);
  }
  const std::uint64_t moved = check_record(
      data, action, kGuestRecordBytes,
      [&](std::uint64_t offset, std::uint64_t bytes) { require_inside(exposure, offset, bytes); });

  std::byte* answer = has_result(action.verb) ? guest.answer(moved) : nullptr;
  if (!accumulates(action.verb)) {
    copy_record(exposure, data, answer);
    return Served::kDone;
  }
  Applier applier(action, exposure.window, guest.steps_done);
  apply_record(data, action.verb, kGuestRecordBytes, applier, answer);
  guest.steps_done = applier.steps_done();
  return applier.blocked() ? Served::kBlocked : Served::kDone;
}

void serve_message(const Exposure& exposure, Bytes data, GuestMail& mail) {
  const auto [opcode, word_count] = take_descriptor<GuestMessage>(data);
  if (data.size() > kMaxGuestMessageBytes || word_count > data.size() / sizeof(std::uint64_t)) {
    fail_malformed("a tagged message of the wrong size");
  }
  if (std::count(exposure.opcodes.begin(), exposure.opcodes.end(), opcode) == 0) {
    fail(ErrorCode::kDenied, "the job accepts no message of opcode ", opcode, " from guests");
  }
  mail.add({opcode, word_count, {data.begin(), data.end()}});
}

}  // namespace

std::unique_lock<std::mutex> Exposures::lock_ahead_of_guests() {
  ++application_waiting_;
  std::unique_lock held(mutex_);
  --application_waiting_;
  return held;
}

int Exposures::open(const std::string& host) {
  const auto held = lock_ahead_of_guests();
  if (!port_) {
    port_.emplace(host, [this](const GuestRequest& request, Bytes data, GuestSocket& guest) {
      return serve(request, data, guest);
    });
  }
  return port_->number();
}

void Exposures::check_room_for(std::string_view name) {
  if (const std::optional<Exposure> taken = find(name)) {
    fail(ErrorCode::kAlreadyExists,
         name.empty() ? "accept_guest_messages is called a second time"
                      : title_of(*taken) + " is exposed already; withdraw it first");
  }
  const auto held = lock_ahead_of_guests();
  if (by_handle_.size() >= host::kMaxExposures) {
    fail(ErrorCode::kExhausted, "this rank exposes ", host::kMaxExposures,
         " things, which is the limit");
  }
}

void Exposures::add(Exposure exposure) {
  const auto held = lock_ahead_of_guests();
  const std::uint64_t handle = exposure.handle;
  by_handle_[handle] = std::move(exposure);
}

std::optional<Exposure> Exposures::find(std::string_view name) {
  const auto held = lock_ahead_of_guests();
  for (const auto& [handle, exposure] : by_handle_) {
    if (exposure.name == name) return exposure;
  }
  return std::nullopt;
}

std::vector<std::uint64_t> Exposures::handles_of(std::uint64_t segment) {
  const auto held = lock_ahead_of_guests();
  std::vector<std::uint64_t> handles;
  for (const auto& [handle, exposure] : by_handle_) {
    if (exposure.segment == segment) handles.push_back(handle);
  }
  return handles;
}

void Exposures::remove(std::uint64_t handle) {
  const auto held = lock_ahead_of_guests();
  by_handle_.erase(handle);
}

Served Exposures::serve(const GuestRequest& request, Bytes data, GuestSocket& guest) {
  while (application_waiting_ != 0) std::this_thread::yield();
  const std::lock_guard held(mutex_);
  const auto found = by_handle_.find(request.pass.handle);
  if (found == by_handle_.end()) {
    fail(ErrorCode::kStaleHandle, "it is not exposed here: it has been withdrawn or freed");
  }
  const Exposure& exposure = found->second;
  if (request.pass.key != exposure.read_key && request.pass.key != exposure.write_key) {
    fail(ErrorCode::kDenied, "the key is wrong");
  }
  guest.known = true;
  const bool may_write = exposure.writable && request.pass.key == exposure.write_key;
  guest.answer(0);
  Served served = Served::kDone;
  switch (request.verb) {
    case GuestVerb::kProbe: return served;
    case GuestVerb::kBlocks: served = serve_blocks(exposure, may_write, data, guest); break;
    case GuestVerb::kAtomic:
      served = serve_atomic(exposure, take_descriptor<GuestAtomic>(data), may_write, guest);
      break;
    case GuestVerb::kMessage:
      require_write(exposure, may_write);
      serve_message(exposure, data, parts_.mail);
      break;
    default: fail_malformed("an unknown kind of request");
  }
  // The application may be asleep in a wait for this.
  if (may_write) parts_.doorbell.ring();
  return served;
}

}  // namespace farside
