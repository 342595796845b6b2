#include "rma/registered_access.hpp"

#include "rma/block_format.hpp"
#include "rma/layout_memory.hpp"

namespace farside {
namespace {

constexpr int kAccessHandler = kRegisteredHandlers;
constexpr int kReplyHandler = kRegisteredHandlers + 1;
constexpr auto kNoFailure = ErrorCode{};

}  // namespace

RegisteredAccess::RegisteredAccess(AmSender& am_sender, const SegmentTable& segments)
    : am_sender_(am_sender), engine_(am_sender.engine()), segments_(segments) {
  const char* name = "registered memory";
  engine_.dispatcher().set(kAccessHandler, name, [this](Token& token) { on_access(token); });
  engine_.dispatcher().set(kReplyHandler, name, [this](Token& token) { on_reply(token); });
}

template <Lane Which, class Write>
void RegisteredAccess::send(int rank, const Header& header, std::size_t payload_bytes,
                            const Write& write) {
  const Envelope envelope{.handler = kAccessHandler,
                          .argument_count = sizeof header / sizeof(std::uint32_t),
                          .payload_bytes = static_cast<std::uint32_t>(payload_bytes)};
  am_sender_.send<Which>(rank, envelope, payload_bytes, [&](std::byte* body) {
    copy_bytes(body, bytes_of(header));
    write(body + envelope.payload_offset());
  });
}

template <Lane Which>
std::uint64_t RegisteredAccess::send_blocks(int rank, const Header& header, Cursor& cursor,
                                            const std::byte* source) {
  const bool with_rows = reads_source(header.action.verb);
  std::uint64_t messages = 0;
  for (; !cursor.done(); ++messages) {
    std::size_t bytes = 0;
    Cursor ahead = cursor;
    walk_record(ahead, unit_of(header.action), kMaxMediumBytes, [&](const Stretch& stretch) {
      bytes += sizeof(WireBlock) + (with_rows ? stretch.remote.bytes() : 0);
    });
    send<Which>(rank, header, bytes, [&](std::byte* payload) {
      pack_record(cursor, header.action, source, payload, kMaxMediumBytes);
    });
  }
  return messages;
}

template <class Start>
void RegisteredAccess::run(int rank, Call& call, const Start& start) {
  struct Listing {
    Listing(RegisteredAccess& access, Call& listed) : owner(access) {
      const ProgressEngine::Lock held = owner.engine_.lock();
      number = owner.last_call_ = std::max(owner.last_call_ + 1, 1U);
      owner.calls_[number] = &listed;
    }
    ~Listing() {
      const ProgressEngine::Lock held = owner.engine_.lock();
      owner.calls_.erase(number);
    }
    RegisteredAccess& owner;
    std::uint32_t number;
  } const listing(*this, call);

  const std::uint64_t messages = start(listing.number);
  engine_.wait({telemetry::WaitCause::kCompletion, static_cast<std::uint64_t>(rank)},
               [&] { return call.replies == messages; });
  if (call.error) throw Error(*call.error);
}

void RegisteredAccess::transfer(const detail::Place& place, const detail::Transfer& transfer,
                                const Layout& layout) {
  const detail::Action& action = transfer.action;
  Cursor cursor(layout, place.offset, action.element_bytes);
  if (cursor.reach().overflows()) LayoutMemory::fail_overflow(action.verb);
  LayoutMemory::check_local(transfer, cursor.reach().local_bytes);
  Call call{transfer.result.data(), cursor, unit_of(action)};
  run(place.rank, call, [&](std::uint32_t number) {
    const Header header{place.segment, place.offset, cursor.reach().remote_bytes, number, 0,
                        action};
    return send_blocks<Lane::kRequest>(place.rank, header, cursor, transfer.source.data());
  });
}

void RegisteredAccess::atomic(const detail::Place& word, const detail::AtomicCall& call,
                              void* earlier) {
  Call waiting{static_cast<std::byte*>(earlier)};
  run(word.rank, waiting, [&](std::uint32_t number) {
    send<Lane::kRequest>(word.rank, {word.segment, word.offset, call.width, number, 1}, sizeof call,
                         [&](std::byte* payload) { copy_bytes(payload, bytes_of(call)); });
    return 1;
  });
}

void RegisteredAccess::put_ahead(Lane lane, const detail::Place& to, Bytes payload) {
  const Header header{to.segment, to.offset, payload.size(), 0, 0, detail::put_of(payload).action};
  const Strided whole{{payload.size(), 1, 1}};
  Cursor cursor(whole, to.offset, 1);
  lane == Lane::kRequest ? send_blocks<Lane::kRequest>(to.rank, header, cursor, payload.data())
                         : send_blocks<Lane::kReply>(to.rank, header, cursor, payload.data());
}

template <class Write>
void RegisteredAccess::reply(int rank, std::uint32_t call, ErrorCode failure, std::size_t bytes,
                             const Write& write) {
  const std::array arguments{call, static_cast<std::uint32_t>(failure)};
  const Envelope envelope{.handler = kReplyHandler,
                          .argument_count = arguments.size(),
                          .payload_bytes = static_cast<std::uint32_t>(bytes)};
  am_sender_.send<Lane::kReply>(rank, envelope, bytes, [&](std::byte* body) {
    copy_bytes(body, bytes_of(arguments));
    write(body + envelope.payload_offset());
  });
}

void RegisteredAccess::on_access(const Token& token) {
  // Other hosts have records for this, which are checked. The ranks of a node trust each other.
  if (engine_.placement().local_index(token.source()) < 0) {
    fail_malformed("a message that only a rank of this host may send");
  }
  const auto header = load<Header>(token.arguments().data());
  const detail::Place place{header.segment, header.offset, engine_.placement().rank()};
  try {
    header.is_atomic != 0
        ? segments_.locate_word(place, header.bytes, "atomic")
        : segments_.locate(place, header.bytes, LayoutMemory::name_of(header.action.verb));
  } catch (const Error& error) {
    if (header.call == 0) throw;
    const Bytes text = std::as_bytes(std::span(std::string_view(error.what())));
    return reply(token.source(), header.call, error.code(), text.size(),
                 [&](std::byte* payload) { copy_bytes(payload, text); });
  }
  apply(token, header, segments_.window_at(place));
}

void RegisteredAccess::apply(const Token& token, const Header& header,
                             const detail::Window& window) {
  if (header.is_atomic != 0) {
    const std::uint64_t earlier = *apply_atomic_call(
        load<detail::AtomicCall>(token.payload().data()), window, header.offset, &engine_.agent());
    return reply(token.source(), header.call, kNoFailure, header.bytes, [&](std::byte* payload) {
      copy_bytes(payload, bytes_of(earlier).first(header.bytes));
    });
  }
  const detail::Verb verb = header.action.verb;
  const auto apply_blocks = [&](std::byte* response) {
    Applier applier(header.action, window, engine_.agent());
    parse_blocks(
        token.payload(), reads_source(verb), [&](const Block& block, const std::byte* rows) {
          applier.apply(block, rows, has_result(verb) ? response : nullptr, block.row_bytes);
          if (has_result(verb)) response += block.bytes();
        });
  };
  if (header.call == 0) return apply_blocks(nullptr);
  std::size_t response_bytes = 0;
  parse_blocks(token.payload(), reads_source(verb), [&](const Block& block, const std::byte*) {
    response_bytes += has_result(verb) ? block.bytes() : 0;
  });
  reply(token.source(), header.call, kNoFailure, response_bytes, apply_blocks);
}

void RegisteredAccess::on_reply(const Token& token) {
  const auto found =
      token.arguments().size() == 2 ? calls_.find(token.arguments()[0]) : calls_.end();
  if (found == calls_.end() || engine_.placement().local_index(token.source()) < 0) {
    fail_malformed("a reply to no access of registered memory");
  }
  Call& call = *found->second;
  ++call.replies;
  const Bytes data = token.payload();
  if (const auto failure = static_cast<ErrorCode>(token.arguments()[1]); failure != kNoFailure) {
    call.error.emplace(failure, token.source(),
                       std::string(reinterpret_cast<const char*>(data.data()), data.size()));
  }
  if (call.error || call.result == nullptr) return;
  if (!call.unpacking) return copy_bytes(call.result, data);
  unpack_response(*call.unpacking, call.unit, data.data(), call.result, kMaxMediumBytes);
}

}  // namespace farside
