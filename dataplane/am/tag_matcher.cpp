#include "am/tag_matcher.hpp"

#include <algorithm>
#include <farside/exposing.hpp>

#include "base/clock.hpp"

namespace farside {
namespace {

/// The arguments of a message that comes whole; its payload is the words and then the data.
struct WholeHeader {
  std::uint64_t tag;
  std::uint32_t word_count;
  std::uint32_t number;
};

/// Those of each piece of a larger one.
struct PieceHeader {
  WholeHeader message;
  std::uint64_t total_bytes;
};

/// About what the store needs for a packet, beyond its contents.
constexpr std::uint64_t kPacketOverhead = 384;

template <class Header>
Envelope envelope_with(int handler, std::size_t payload_bytes) {
  return {.handler = static_cast<std::uint16_t>(handler),
          .argument_count = sizeof(Header) / sizeof(std::uint32_t),
          .payload_bytes = static_cast<std::uint32_t>(payload_bytes)};
}

template <class Header>
Header header_of(const Token& token) {
  if (token.arguments().size_bytes() != sizeof(Header)) fail_malformed("a tagged message's header");
  return load<Header>(token.arguments().data());
}

void check_words(const WholeHeader& header, std::uint64_t bytes) {
  if (header.word_count > bytes / sizeof(std::uint64_t)) {
    fail_malformed("a tagged message with more words than bytes");
  }
}

/// `copy_bytes`, but a few words need no call.
void copy_words(std::byte* to, Bytes from) noexcept {
  if (from.size() != 8 && from.size() != 16) return copy_bytes(to, from);
  copy_bytes(to, from.first<8>());
  copy_bytes(to + from.size() - 8, from.last<8>());
}

/// Writes the body of a message that goes whole.
auto whole_writer(std::uint64_t tag, Bytes words, Bytes data) {
  const WholeHeader header{tag, static_cast<std::uint32_t>(words.size() / sizeof(tag)), 0};
  return [=](std::byte* body) {
    copy_bytes(body, bytes_of(header));
    copy_words(body + sizeof header, words);
    copy_words(body + sizeof header + words.size(), data);
  };
}

}  // namespace

TagMatcher::TagMatcher(AmSender& am_sender, int first_handler, std::uint64_t unexpected_limit)
    : am_sender_(am_sender),
      engine_(am_sender.engine()),
      first_handler_(static_cast<std::uint16_t>(first_handler)),
      unexpected_limit_(unexpected_limit) {
  const char* name = first_handler == kTaggedHandlers ? "tagged message" : "collective data";
  engine_.dispatcher().set(first_handler, name, [this](Token& token) { on_whole(token); });
  engine_.dispatcher().set(first_handler + 1, name, [this](Token& token) { on_piece(token); });
}

void TagMatcher::send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words,
                      Bytes data) {
  am_sender_.check_rank(rank);
  if (engine_.log().on() && first_handler_ == kTaggedHandlers) [[unlikely]] {
    engine_.log().note_sent(rank, telemetry::kOpcodeLabel + tag);
  }
  const Bytes front = std::as_bytes(words);
  const std::size_t bytes = front.size() + data.size();
  if (detail::restrictions != 0) [[unlikely]] {
    am_sender_.deferred().check_room(bytes);
    if (bytes <= kMaxMediumBytes) {
      return am_sender_.send_or_defer(Lane::kRequest, rank,
                                      envelope_with<WholeHeader>(first_handler_, bytes),
                                      whole_writer(tag, front, data));
    }
  }
  if (bytes > kMaxMediumBytes) return send_pieces(rank, tag, front, data);
  am_sender_.send<Lane::kRequest>(rank, envelope_with<WholeHeader>(first_handler_, bytes), bytes,
                                  whole_writer(tag, front, data));
}

bool TagMatcher::try_send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words,
                          Bytes data) {
  const std::size_t bytes = words.size_bytes() + data.size();
  return am_sender_.try_send(Lane::kRequest, rank,
                             envelope_with<WholeHeader>(first_handler_, bytes), bytes,
                             whole_writer(tag, std::as_bytes(words), data));
}

void TagMatcher::send_pieces(int rank, std::uint64_t tag, Bytes words, Bytes data) {
  const std::size_t word_count = words.size() / sizeof(std::uint64_t);
  if (word_count > UINT32_MAX) {
    fail(ErrorCode::kTooLarge, "a message has ", word_count, " words; the limit is ", UINT32_MAX);
  }
  const PieceHeader header{{tag, static_cast<std::uint32_t>(word_count), ++large_sent_},
                           words.size() + data.size()};
  for (Bytes rest : {words, data}) {
    while (!rest.empty()) {
      const Bytes piece = rest.first(std::min(rest.size(), kMaxMediumBytes));
      const Envelope envelope = envelope_with<PieceHeader>(first_handler_ + 1, piece.size());
      const auto write = [=](std::byte* body) {
        copy_bytes(body, bytes_of(header));
        copy_bytes(body + envelope.payload_offset(), piece);
      };
      detail::restrictions != 0
          ? am_sender_.send_or_defer(Lane::kRequest, rank, envelope, write)
          : am_sender_.send<Lane::kRequest>(rank, envelope, piece.size(), write);
      rest = rest.subspan(piece.size());
    }
  }
}

std::byte* TagMatcher::contents(Packet& packet) noexcept {
  return (packet.large_ ? packet.large_.get() : packet.small_.data()) + packet.word_count_ % 2 * 8;
}

std::byte* TagMatcher::prepare(Packet& packet, const Token& token, std::uint64_t bytes) {
  const auto header = load<WholeHeader>(token.arguments().data());
  packet.tag_ = header.tag;
  packet.sender_ = token.source();
  return make_room(packet, header.word_count, bytes);
}

std::byte* TagMatcher::make_room(Packet& packet, std::uint32_t word_count, std::uint64_t bytes) {
  packet.word_count_ = word_count;
  packet.size_ = bytes - word_count * sizeof(std::uint64_t);
  if (const std::uint64_t room = detail::saturated(packet.size_, 1, packet.data_offset());
      room > packet.small_.size()) {
    packet.large_.reset(room > PTRDIFF_MAX ? nullptr : new (std::nothrow) std::byte[room]);
    if (!packet.large_) {
      throw ProtocolError(
          local_error(ErrorCode::kExhausted, "no memory for a message of " + format_bytes(bytes)));
    }
  }
  return contents(packet);
}

void TagMatcher::on_whole(const Token& token) {
  const auto header = header_of<WholeHeader>(token);
  check_words(header, token.payload().size());
  if (!discarded_.empty() && discarded_.contains(header.tag)) [[unlikely]]
    return;
  Unexpected& stored = store_.add();
  copy_words(prepare(stored.packet, token, token.payload().size()), token.payload());
  if (!is_awaited(stored.packet)) charge(stored, token.payload().size() + kPacketOverhead);
  note_arrival(stored.packet);
}

void TagMatcher::on_piece(const Token& token) {
  const auto header = header_of<PieceHeader>(token);
  check_words(header.message, header.total_bytes);
  if (discarded_.contains(header.message.tag)) return;
  std::map<std::uint32_t, Partial>& begun = partials_[token.source()];
  auto entry = begun.find(header.message.number);
  if (entry == begun.end()) {
    Partial partial;
    prepare(partial.stored.packet, token, header.total_bytes);
    // A sender's threads may have begun several, each of any size. Only one, and one for each call
    // that waits, is charged as its pieces come and take up pages. The others are charged whole.
    const auto by_piece = std::count_if(begun.begin(), begun.end(),
                                        [](const auto& other) { return !other.second.prepaid; });
    partial.prepaid = by_piece > (is_awaited(partial.stored.packet) ? std::ssize(awaited_) : 0);
    if (partial.prepaid) charge(partial.stored, header.total_bytes + kPacketOverhead);
    entry = begun.emplace(header.message.number, std::move(partial)).first;
  }
  auto& [stored, filled, prepaid] = entry->second;
  const std::uint64_t total = stored.packet.words().size_bytes() + stored.packet.size();
  if (token.payload().size() > total - filled) fail_malformed("a piece past its message's end");
  if (!prepaid && !is_awaited(stored.packet)) charge(stored, token.payload().size());
  copy_bytes(contents(stored.packet) + filled, token.payload());
  filled += token.payload().size();
  if (filled != total) return;
  note_arrival(stored.packet);
  store_.add() = std::move(stored);
  begun.erase(entry);
}

void TagMatcher::take_client_messages() {
  for (const ClientInbox::Message& message : client_inbox_.take()) {
    Packet& packet = store_.add().packet;
    packet.tag_ = message.opcode;
    packet.sender_ = kGuest;
    copy_bytes(make_room(packet, message.word_count, message.contents.size()), message.contents);
  }
}

bool TagMatcher::is_awaited(const Packet& packet) const {
  // A collective knows its size, and has an `Allowance` for that.
  if (first_handler_ == kTeamHandlers) return false;
  for (const Pattern* pattern : awaited_) {
    if (pattern->matches(packet.tag_, packet.sender_)) return true;
  }
  return false;
}

void TagMatcher::charge(Unexpected& stored, std::uint64_t bytes) {
  const Packet& packet = stored.packet;
  stored.charge += bytes;
  unexpected_bytes_ += bytes;
  if (unexpected_bytes_ <= unexpected_limit_.load(std::memory_order_relaxed)) return;
  if (first_handler_ == kTeamHandlers) fail_malformed("more collective data than any call needs");
  fail(ErrorCode::kExhausted, "with this one, of ", describe(packet.opcode()),
       ", the messages that no call waits for take more than the limit of ",
       format_bytes(unexpected_limit_.load()), "; receive them, or raise FARSIDE_KEPT_BYTES");
}

void TagMatcher::note_arrival(const Packet& packet) {
  if (engine_.log().on() && first_handler_ == kTaggedHandlers) [[unlikely]] {
    engine_.log().note_handled(packet.sender_, telemetry::kOpcodeLabel + packet.tag_);
  }
}

template <class Take>
void TagMatcher::await(const Pattern& pattern, const Wait& wait, const Take& on_found) {
  struct Listing {
    Listing(TagMatcher& owner, const Pattern& listed) : matcher(owner), pattern(&listed) {
      const ProgressEngine::Lock held = matcher.engine_.lock();
      matcher.awaited_.push_back(pattern);
    }
    ~Listing() {
      const ProgressEngine::Lock held = matcher.engine_.lock();
      *std::find(matcher.awaited_.begin(), matcher.awaited_.end(), pattern) =
          matcher.awaited_.back();
      matcher.awaited_.pop_back();
    }
    TagMatcher& matcher;
    const Pattern* pattern;
  } const listing(*this, pattern);

  const auto look = [&] {
    if (client_inbox_.waiting()) [[unlikely]]
      take_client_messages();
    Unexpected* found = store_.find(pattern);
    if (found != nullptr) on_found(*found);
    return found != nullptr;
  };
  engine_.wait(wait, [&] {
    if (look()) return true;
    if (wait.deadline_ns == 0 || monotonic_ns() < wait.deadline_ns) return false;
    engine_.poll();
    look();
    return true;
  });
}

inline void TagMatcher::take(Unexpected& found, std::optional<Packet>& to) {
  unexpected_bytes_ -= found.charge;
  if (found.packet.sender_ == kGuest) [[unlikely]]
    client_inbox_.release(found.packet);
  to.emplace(std::move(found.packet));
  store_.drop(found);
}

std::optional<Packet> TagMatcher::try_receive(const Pattern& pattern) {
  std::optional<Packet> packet;
  if (Unexpected* found = store_.find(pattern)) take(*found, packet);
  return packet;
}

std::optional<Packet> TagMatcher::receive(const Pattern& pattern, const Wait& wait) {
  std::optional<Packet> packet;
  await(pattern, wait, [&](Unexpected& found) { take(found, packet); });
  return packet;
}

std::optional<PacketInfo> TagMatcher::probe(const Pattern& pattern, const Wait& wait) {
  std::optional<PacketInfo> info;
  await(pattern, wait,
        [&](const Unexpected& found) { info = static_cast<const PacketInfo&>(found.packet); });
  return info;
}

void TagMatcher::forget_sender(int rank) {
  const auto begun = partials_.extract(rank);
  if (begun.empty()) return;
  for (const auto& [number, partial] : begun.mapped()) unexpected_bytes_ -= partial.stored.charge;
}

void TagMatcher::discard(std::uint64_t tag) {
  if (!discarded_.insert(tag).second) return;
  while (try_receive({tag})) continue;
  for (auto& [sender, begun] : partials_) {
    std::erase_if(begun, [&](const auto& entry) {
      const Unexpected& stored = entry.second.stored;
      if (stored.packet.tag_ == tag) unexpected_bytes_ -= stored.charge;
      return stored.packet.tag_ == tag;
    });
  }
}

void TagMatcher::name(Opcode opcode, std::string_view name) {
  const ProgressEngine::Lock held = engine_.lock();
  if (std::exchange(names_[opcode], name) != name)
    engine_.log().name(telemetry::kOpcodeLabel + opcode, name);
}

std::string TagMatcher::describe(Opcode opcode) const {
  const ProgressEngine::Lock held = engine_.lock();
  const auto named = names_.find(opcode);
  return concat("opcode ", opcode,
                named == names_.end() ? "" : concat(" ('", printable(named->second), "')"));
}

}  // namespace farside
