#include "am/post.hpp"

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

/// `copy_bytes`, but a few words need no call.
void copy_words(std::byte* to, Bytes from) noexcept {
  if (from.size() != 8 && from.size() != 16) return copy_bytes(to, from);
  copy_bytes(to, from.first<8>());
  copy_bytes(to + from.size() - 8, from.last<8>());
}

}  // namespace

Post::Post(Messenger& messenger, int first_handler, std::uint64_t kept_limit)
    : messenger_(messenger),
      engine_(messenger.engine()),
      first_handler_(static_cast<std::uint16_t>(first_handler)),
      kept_limit_(kept_limit) {
  const char* name = first_handler == kTaggedHandlers ? "tagged message" : "collective data";
  engine_.dispatcher().set(first_handler, name, [this](Token& token) { on_whole(token); });
  engine_.dispatcher().set(first_handler + 1, name, [this](Token& token) { on_piece(token); });
}

void Post::send(int rank, std::uint64_t tag, std::span<const std::uint64_t> words, Bytes data) {
  messenger_.check_rank(rank);
  if (engine_.log().on() && first_handler_ == kTaggedHandlers) [[unlikely]] {
    engine_.log().note_sent(rank, host::kOpcodeLabel + tag);
  }
  const Bytes front = std::as_bytes(words);
  const std::size_t bytes = front.size() + data.size();
  if (bytes > kMaxMediumBytes) return send_pieces(rank, tag, front, data);
  const WholeHeader header{tag, static_cast<std::uint32_t>(words.size()), 0};
  messenger_.send<Lane::kRequest>(rank, envelope_with<WholeHeader>(first_handler_, bytes), bytes,
                                  [=](std::byte* body) {
                                    copy_bytes(body, bytes_of(header));
                                    copy_words(body + sizeof header, front);
                                    copy_words(body + sizeof header + front.size(), data);
                                  });
}

void Post::send_pieces(int rank, std::uint64_t tag, Bytes words, Bytes data) {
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
      messenger_.send<Lane::kRequest>(rank, envelope, piece.size(), [=](std::byte* body) {
        copy_bytes(body, bytes_of(header));
        copy_bytes(body + envelope.payload_offset(), piece);
      });
      rest = rest.subspan(piece.size());
    }
  }
}

std::byte* Post::contents(Packet& packet) noexcept {
  return (packet.large_ ? packet.large_.get() : packet.small_.data()) + packet.word_count_ % 2 * 8;
}

std::byte* Post::prepare(Packet& packet, const Token& token, std::uint64_t bytes) {
  const auto header = load<WholeHeader>(token.arguments().data());
  packet.tag_ = header.tag;
  packet.sender_ = token.source();
  return make_room(packet, header.word_count, bytes);
}

std::byte* Post::make_room(Packet& packet, std::uint32_t word_count, std::uint64_t bytes) {
  const std::uint64_t word_bytes = word_count * sizeof(std::uint64_t);
  if (word_bytes > bytes) fail_malformed("a tagged message with more words than bytes");
  packet.word_count_ = word_count;
  packet.size_ = bytes - word_bytes;
  if (const std::uint64_t room = detail::saturated(packet.size_, 1, packet.data_offset());
      room > packet.small_.size()) {
    packet.large_.reset(room > PTRDIFF_MAX ? nullptr : new (std::nothrow) std::byte[room]);
    if (!packet.large_) {
      fail(ErrorCode::kExhausted, "no memory for a message of ", format_bytes(bytes));
    }
  }
  return contents(packet);
}

void Post::on_whole(const Token& token) {
  header_of<WholeHeader>(token);
  Kept& kept = store_.add();
  copy_words(prepare(kept.packet, token, token.payload().size()), token.payload());
  charge(kept, token.payload().size() + kPacketOverhead);
  note_arrival(kept.packet);
}

void Post::on_piece(const Token& token) {
  const auto header = header_of<PieceHeader>(token);
  const auto [entry, is_first] = partials_.try_emplace({token.source(), header.message.number});
  auto& [kept, filled] = entry->second;
  if (is_first) prepare(kept.packet, token, header.total_bytes);
  const std::uint64_t total = kept.packet.words().size_bytes() + kept.packet.size();
  if (token.payload().size() > total - filled) fail_malformed("a piece past its message's end");
  charge(kept, token.payload().size());
  copy_bytes(contents(kept.packet) + filled, token.payload());
  filled += token.payload().size();
  if (filled != total) return;
  note_arrival(kept.packet);
  store_.add() = std::move(kept);
  partials_.erase(entry);
}

void Post::take_guest_mail() {
  for (const GuestMail::Letter& letter : guest_mail_.take()) {
    Packet& packet = store_.add().packet;
    packet.tag_ = letter.opcode;
    packet.sender_ = kGuest;
    copy_bytes(make_room(packet, letter.word_count, letter.contents.size()), letter.contents);
  }
}

void Post::charge(Kept& kept, std::uint64_t bytes) {
  const Packet& packet = kept.packet;
  for (const Pattern* pattern : awaited_) {
    if (pattern->matches(packet.tag_, packet.sender_)) return;
  }
  kept.charge += bytes;
  kept_bytes_ += bytes;
  if (kept_bytes_ <= kept_limit_) return;
  fail(ErrorCode::kExhausted, "with this one, of ", describe(packet.opcode()),
       ", the messages that no call waits for take more than the limit of ",
       format_bytes(kept_limit_), "; receive them, or raise FARSIDE_KEPT_BYTES");
}

void Post::note_arrival(const Packet& packet) {
  if (engine_.log().on() && first_handler_ == kTaggedHandlers) [[unlikely]] {
    engine_.log().note_handled(packet.sender_, host::kOpcodeLabel + packet.tag_);
  }
}

template <class Take>
void Post::await(const Pattern& pattern, const Wait& wait, const Take& take) {
  struct Listing {
    Listing(Post& owner, const Pattern& listed) : post(owner), pattern(&listed) {
      const Engine::Lock held = post.engine_.lock();
      post.awaited_.push_back(pattern);
    }
    ~Listing() {
      const Engine::Lock held = post.engine_.lock();
      *std::find(post.awaited_.begin(), post.awaited_.end(), pattern) = post.awaited_.back();
      post.awaited_.pop_back();
    }
    Post& post;
    const Pattern* pattern;
  } const listing(*this, pattern);

  const auto look = [&] {
    if (guest_mail_.waiting()) [[unlikely]]
      take_guest_mail();
    Kept* found = store_.find(pattern);
    if (found != nullptr) take(*found);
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

std::optional<Packet> Post::receive(const Pattern& pattern, const Wait& wait) {
  std::optional<Packet> packet;
  await(pattern, wait, [&](Kept& found) {
    kept_bytes_ -= found.charge;
    if (found.packet.sender_ == kGuest) [[unlikely]]
      guest_mail_.release(found.packet);
    packet.emplace(std::move(found.packet));
    store_.drop(found);
  });
  return packet;
}

std::optional<PacketInfo> Post::probe(const Pattern& pattern, const Wait& wait) {
  std::optional<PacketInfo> info;
  await(pattern, wait,
        [&](const Kept& found) { info = static_cast<const PacketInfo&>(found.packet); });
  return info;
}

void Post::name(Opcode opcode, std::string_view name) {
  const Engine::Lock held = engine_.lock();
  if (std::exchange(names_[opcode], name) != name)
    engine_.log().name(host::kOpcodeLabel + opcode, name);
}

std::string Post::describe(Opcode opcode) const {
  const Engine::Lock held = engine_.lock();
  const auto named = names_.find(opcode);
  return concat("opcode ", opcode,
                named == names_.end() ? "" : concat(" ('", printable(named->second), "')"));
}

}  // namespace farside
