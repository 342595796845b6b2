#include "am/large_messages.hpp"

#include <farside/future.hpp>

namespace farside {

LargeMessages::LargeMessages(AmSender& am_sender) : am_sender_(am_sender) {
  am_sender.engine().dispatcher().set(kPieceHandler, "piece of a large message",
                                      [this](Token& token) { on_piece(token); });
}

void LargeMessages::send(Lane lane, int rank, int handler, std::uint32_t call, Bytes payload,
                         bool defers) {
  const Header header{payload.size(), ++sent_, call, static_cast<std::uint32_t>(handler)};
  while (!payload.empty()) {
    const Bytes piece = payload.first(std::min(payload.size(), kMaxMediumBytes));
    const Envelope envelope{.handler = kPieceHandler,
                            .argument_count = sizeof header / sizeof(std::uint32_t),
                            .payload_bytes = static_cast<std::uint32_t>(piece.size())};
    const auto write = [&](std::byte* body) {
      copy_bytes(body, bytes_of(header));
      copy_bytes(body + envelope.payload_offset(), piece);
    };
    if (defers) {
      am_sender_.send_or_defer(lane, rank, envelope, write);
    } else if (lane == Lane::kRequest) {
      am_sender_.send<Lane::kRequest>(rank, envelope, piece.size(), write);
    } else {
      am_sender_.send<Lane::kReply>(rank, envelope, piece.size(), write);
    }
    payload = payload.subspan(piece.size());
  }
}

void LargeMessages::on_piece(Token& token) {
  // One for each of the sender's threads.
  constexpr std::size_t kMaxPartials = 4096;
  if (token.arguments().size_bytes() != sizeof(Header)) fail_malformed("a piece's header");
  const auto header = load<Header>(token.arguments().data());
  const bool is_typed =
      header.handler >= Dispatcher::kRawHandlers && header.handler < Dispatcher::kMaxHandlers;
  if (token.is_request() ? !is_typed : header.handler != kResultHandler) {
    fail_malformed("a piece for a handler that takes none");
  }
  std::map<std::uint32_t, Partial>& begun = partials_[token.source()];
  auto entry = begun.find(header.number);
  if (entry == begun.end()) {
    if (header.total_bytes <= kMaxMediumBytes) fail_malformed("a small message in pieces");
    if (begun.size() == kMaxPartials) fail_malformed("too many large messages at once");
    Partial partial{.bytes = header.total_bytes};
    if (partial.bytes <= PTRDIFF_MAX)
      partial.payload.reset(new (std::nothrow) std::byte[partial.bytes]);
    if (!partial.payload) {
      throw ProtocolError(local_error(ErrorCode::kExhausted,
                                      "no memory for a message of " + format_bytes(partial.bytes)));
    }
    entry = begun.emplace(header.number, std::move(partial)).first;
  }
  Partial& partial = entry->second;
  if (token.payload().size() > partial.bytes - partial.filled) {
    fail_malformed("a piece past its message's end");
  }
  copy_bytes(partial.payload.get() + partial.filled, token.payload());
  if ((partial.filled += token.payload().size()) != partial.bytes) return;

  const Partial whole = std::move(begun.extract(entry).mapped());
  ProgressEngine& engine = am_sender_.engine();
  engine.status().handler.set(header.handler);
  engine.dispatcher().run_as(token, static_cast<int>(header.handler),
                             {&header.call, header.call == detail::kNoCall ? 0U : 1U},
                             {whole.payload.get(), whole.bytes});
}

}  // namespace farside
