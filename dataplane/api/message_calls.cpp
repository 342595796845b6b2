// The library's side of core/messages.hpp, raw_messages.hpp, token.hpp, handler.hpp and future.hpp.

#include "api/entry.hpp"

namespace farside {
namespace {

/// A long message is a put and then a message, which one peer's queue keeps in that order.
template <Lane Which>
Request send_long(Runtime& runtime, const detail::Place& to, int handler, Bytes payload,
                  Arguments arguments, core::Completion completion) {
  runtime.raw.check(to.rank, handler, arguments);
  runtime.segments.locate(to, payload.size(), "a long message");
  Request put;
  if (runtime.registered.serves(to)) [[unlikely]] {
    runtime.registered.put_ahead(Which, to, payload);
  } else {
    put = runtime.memory.put(to, payload, completion, true);
  }
  runtime.raw.send_long<Which>(to, payload.size(), handler, arguments);
  return put;
}

/// Writes all 16 bytes, for which every body has room, since that needs no call and no branch.
auto writer_of(detail::SmallPayload payload) {
  return [payload](std::byte* body) {
    copy_bytes(body, bytes_of(payload.low));
    copy_bytes(body + sizeof payload.low, bytes_of(payload.high));
  };
}

/// Lets the compiler drop the checks and the paths for larger payloads.
std::size_t small(std::size_t bytes) { return std::min(bytes, sizeof(detail::SmallPayload)); }

/// For a handler's message.
[[gnu::noinline]] std::uint32_t request_small(int rank, int handler, bool wants_result,
                                              std::size_t bytes, detail::SmallPayload payload) {
  return current_runtime->calls.request(rank, handler, wants_result, small(bytes),
                                        writer_of(payload));
}

[[gnu::noinline]] void send_slowly(int rank, int handler, std::size_t bytes,
                                   detail::SmallPayload payload) {
  CallTable& calls = enter_to_send("send").calls;
  if (detail::restrictions == 0) return calls.send(rank, handler, small(bytes), writer_of(payload));
  request_small(rank, handler, false, bytes, payload);
}

[[gnu::noinline]] core::Status request_slowly(int rank, int handler, const std::uint32_t* arguments,
                                              std::size_t count) {
  return core::attempt([&] {
    enter("a request").raw.send_medium<Lane::kRequest>(rank, handler, {arguments, count}, {});
  });
}

}  // namespace

std::vector<int> RawMessages::register_handlers(std::vector<RawHandler> handlers,
                                                HandlerRange range) const {
  return enter("register_handlers").registry.register_handlers(std::move(handlers), range);
}

core::Status core::request_short(int rank, int handler, Arguments arguments) {
  if (detail::fast_path_open() && current_runtime->raw.try_request(rank, handler, arguments)) {
    return {};
  }
  return request_slowly(rank, handler, arguments.data(), arguments.size());
}

core::Status core::request_medium(int rank, int handler, Bytes payload, Arguments arguments) {
  return attempt([&] {
    enter("a request").raw.send_medium<Lane::kRequest>(rank, handler, arguments, payload);
  });
}

core::Status core::try_request_medium(int rank, int handler, Bytes payload, Arguments arguments,
                                      bool& sent) {
  return attempt(
      [&] { sent = enter("a request").raw.try_send_medium(rank, handler, arguments, payload); });
}

core::Started core::request_long(const Place& to, int handler, Bytes payload, Arguments arguments,
                                 Completion completion) {
  return attempt_start([&] {
    return send_long<Lane::kRequest>(enter("a request"), to, handler, payload, arguments,
                                     completion);
  });
}

core::Status core::reply_medium(Token& token, int handler, Bytes payload, Arguments arguments) {
  return attempt([&] {
    Dispatcher::check_may_reply(token);
    current_runtime->raw.send_medium<Lane::kReply>(token.source(), handler, arguments, payload);
    Dispatcher::note_reply(token);
  });
}

core::Status core::reply_long(Token& token, int handler, const Place& to, Bytes payload,
                              Arguments arguments) {
  return attempt([&] {
    Dispatcher::check_may_reply(token);
    if (to.rank != token.source()) {
      fail(ErrorCode::kInvalidArgument, "a long reply to rank ", token.source(),
           " has its place at rank ", to.rank);
    }
    static_cast<void>(send_long<Lane::kReply>(*current_runtime, to, handler, payload, arguments,
                                              Completion::kBlocking));
    Dispatcher::note_reply(token);
  });
}

core::Status core::has_room_for_request(int rank, std::size_t bytes, bool& room) {
  return attempt(
      [&] { room = enter("a request").am_sender.has_room(Lane::kRequest, rank, bytes); });
}

core::Status core::has_room_for_reply(const Token& token, std::size_t bytes, bool& room) {
  return attempt([&] {
    Dispatcher::check_may_reply(token);
    room = current_runtime->am_sender.has_room(Lane::kReply, token.source(), bytes);
  });
}

core::Status core::spin_poll() {
  return attempt([] { enter("poll").engine.spin_poll(); });
}

core::Status core::poll(bool& ran) {
  return attempt([&] { ran = enter("poll").engine.poll(); });
}

int detail::define(std::string_view name, Signature& signature, std::function<void(Token&)> run) {
  return enter("define").registry.define(name, signature, std::move(run));
}

void detail::send(int rank, int handler, std::size_t bytes, PayloadWriter write) {
  enter_to_send("send").calls.request(rank, handler, false, bytes, write);
}

std::uint32_t detail::call(int rank, int handler, std::size_t bytes, PayloadWriter write) {
  return enter_to_send("call").calls.request(rank, handler, true, bytes, write);
}

void detail::answer(Token& token, std::size_t bytes, PayloadWriter write) {
  CallTable& calls = current_runtime->calls;
  bytes > kMaxMediumBytes ? calls.answer_large(token, bytes, write)
                          : calls.answer(token, bytes, write);
}

void detail::forward(Token& token, std::uint32_t call) {
  Dispatcher::check_may_reply(token);
  current_runtime->calls.forward(token, call);
}

void detail::fail_short_payload() { fail_malformed("less than a handler's arguments or result"); }

void detail::send(int rank, int handler, std::size_t bytes, SmallPayload payload) {
  if (!fast_path_open() ||
      !current_runtime->calls.try_send(rank, handler, small(bytes), writer_of(payload))) {
    send_slowly(rank, handler, bytes, payload);
  }
}

std::uint32_t detail::call(int rank, int handler, std::size_t bytes, SmallPayload payload) {
  CallTable& calls = enter_to_send("call").calls;
  if (restrictions != 0) [[unlikely]]
    return request_small(rank, handler, true, bytes, payload);
  return calls.call(rank, handler, small(bytes), writer_of(payload));
}

void detail::answer(Token& token, std::size_t bytes, SmallPayload payload) {
  current_runtime->calls.answer(token, small(bytes), writer_of(payload));
}

bool detail::call_answered(std::uint32_t call) {
  return enter("Future::ready").calls.answered(call);
}

std::optional<std::size_t> detail::wait_for_any_call(std::span<const std::uint32_t> calls,
                                                     std::optional<Timeout> timeout) {
  return enter("wait_any").calls.wait_for_any(calls, timeout ? deadline_after(*timeout) : 0);
}

void detail::take_result(std::uint32_t& call, FunctionRef<void(Bytes)> read) {
  enter("Future::get").calls.take(call, read);
}

void detail::read_result_later(std::uint32_t call, std::function<void(Bytes)> read) {
  enter_to_send("a future's use").calls.read_later(call, std::move(read));
}

void detail::abandon_call(std::uint32_t call) noexcept {
  if (current_runtime != nullptr) current_runtime->calls.abandon(call);
}

}  // namespace farside
