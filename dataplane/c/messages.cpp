// farside.h: handlers, futures and tagged messages.

#include <algorithm>

#include "api/entry.hpp"
#include "c/arguments.hpp"

using namespace farside;
using namespace farside::c;

struct farside_token {
  Token& token;
  bool answered = false;

  void note_answer() {
    if (std::exchange(answered, true)) fail(ErrorCode::kMisuse, "a second answer to one call");
  }
};

namespace {

using Payload = std::span<const std::byte>;

void answer(Token& token, Payload result) {
  if (token.arguments().empty()) return;
  detail::pack<Payload>([&](std::size_t bytes, auto write) { detail::answer(token, bytes, write); },
                        result);
}

/// C's handles are plain numbers, which may be stale copies.
void check_call(farside_future future) { runtime_for("a future's use").calls.check_open(future); }

std::optional<Timeout> timeout_of(double seconds) {
  return seconds < 0 ? std::nullopt : std::optional(Timeout(seconds));
}

}  // namespace

farside_status farside_define(const char* name, farside_function function, void* context,
                              farside_handler* handler) {
  return status_of([&] {
    farside_handler& index = required(handler, "handler");
    required(function, "function");
    detail::Signature signature(2, detail::Packing<Payload>::kType);
    index = detail::define(&required(name, "name"), signature, [=](Token& token) {
      std::size_t offset = 0;
      const Payload data = detail::Packing<Payload>::read(token.payload(), offset);
      farside_token handle{token};
      const std::string earlier = farside_error_message();
      if (const farside_status status =
              function(context, token.source(), data.data(), data.size(), &handle)) {
        if (status == FARSIDE_RANK_LOST && last_failure() &&
            last_failure()->code() == ErrorCode::kRankLost) {
          if (!handle.answered) throw Error(*last_failure());
          return;
        }
        fail(ErrorCode::kCallbackFailed, "it returned the status ", status,
             earlier == farside_error_message()
                 ? ""
                 : concat(": ", without_signature(farside_error_message())));
      }
      if (!handle.answered) answer(token, {});
    });
  });
}

farside_status farside_call(farside_handler handler, int32_t job_rank, const void* data,
                            uint64_t bytes, farside_future* future) {
  return status_of([&] {
    runtime_for("call").calls.check_defined(handler);
    detail::pack<Payload>(
        [&](std::size_t packed, auto write) {
          if (future == nullptr) return detail::send(job_rank, handler, packed, write);
          *future = detail::call(job_rank, handler, packed, write);
        },
        source(data, bytes));
  });
}

farside_status farside_answer(farside_token* token, const void* data, uint64_t bytes) {
  return status_of([&] {
    const Payload result = source(data, bytes);
    required(token, "token").note_answer();
    answer(token->token, result);
  });
}

farside_status farside_forward(farside_token* token, farside_future* future) {
  return status_of([&] {
    check_call(required(future, "future"));
    required(token, "token").note_answer();
    detail::forward(token->token, std::exchange(*future, detail::kNoCall));
  });
}

farside_status farside_result(farside_future* future, void* to, uint64_t capacity,
                              uint64_t* bytes) {
  return status_of([&] {
    const std::span<std::byte> room = destination(to, capacity);
    check_call(required(future, "future"));
    detail::take_result(*future, [&](Payload payload) {
      std::size_t offset = 0;
      const Payload result = detail::Packing<Payload>::read(payload, offset);
      if (bytes != nullptr) *bytes = result.size();
      if (result.size() > capacity) {
        fail(ErrorCode::kTooLarge, "the answer has ", result.size(),
             " bytes, and `to` has room for ", capacity);
      }
      std::copy(result.begin(), result.end(), room.begin());
    });
  });
}

farside_status farside_wait_any(const farside_future* futures, uint64_t count, double seconds,
                                uint64_t* index) {
  return status_of([&] {
    uint64_t& position = required(index, "index");
    const std::span calls = span_of(futures, count, "futures");
    for (const farside_future call : calls) {
      if (call != detail::kNoCall) check_call(call);
    }
    const auto found = detail::wait_for_any_call(calls, timeout_of(seconds));
    if (!found) fail(ErrorCode::kTimeout, "no answer has come in time");
    position = *found;
  });
}

void farside_abandon(farside_future future) {
  if (core::attempt([&] { check_call(future); }).ok()) detail::abandon_call(future);
}

farside_status farside_poll(void) {
  return status_of([] { core::joined_job().poll(); });
}

farside_status farside_send(int32_t job_rank, uint32_t opcode, const uint64_t* words,
                            uint32_t word_count, const void* data, uint64_t bytes) {
  return status_of([&] {
    core::joined_job().send(job_rank, opcode, span_of(words, word_count, "words"),
                            source(data, bytes));
  });
}

farside_status farside_receive(int64_t opcode, int32_t sender, double seconds, uint64_t* words,
                               uint32_t word_capacity, void* data, uint64_t capacity,
                               farside_packet* packet) {
  return status_of([&] {
    const std::span word_room = span_of(words, word_capacity, "words");
    const std::span room = destination(data, capacity);
    if (opcode < FARSIDE_ANY || opcode > UINT32_MAX) {
      fail(ErrorCode::kInvalidArgument, "no opcode has the number ", opcode);
    }
    const Job job = core::joined_job();
    const Match match{opcode == FARSIDE_ANY ? std::nullopt : std::optional<Opcode>(opcode),
                      sender == FARSIDE_ANY ? std::nullopt : std::optional(sender)};
    const std::uint64_t deadline_ns = deadline_after(timeout_of(seconds).value_or(Timeout::max()));
    std::optional<Packet> taken;
    while (!taken) {
      const std::chrono::nanoseconds left(deadline_ns - std::min(deadline_ns, monotonic_ns()));
      if (!job.probe(match, left)) fail(ErrorCode::kTimeout, "no message has come in time");
      // Another thread may have taken that one since.
      const ProgressEngine::Lock held = current_runtime->engine.lock();
      const std::optional<PacketInfo> found = job.probe(match);
      if (!found) continue;
      if (packet != nullptr) {
        *packet = {found->size(), static_cast<uint32_t>(found->word_count()), found->opcode(),
                   found->sender()};
      }
      if (found->size() > capacity || found->word_count() > word_capacity) {
        fail(ErrorCode::kTooLarge, "the message has ", found->word_count(), " words and ",
             found->size(), " bytes, and there is room for ", word_capacity, " and ", capacity);
      }
      taken = job.try_receive(match);
    }
    std::copy(taken->words().begin(), taken->words().end(), word_room.begin());
    std::copy(taken->data().begin(), taken->data().end(), room.begin());
  });
}

farside_status farside_accept_guest_messages(const uint32_t* opcodes, int32_t count) {
  return status_of([&] {
    const std::span all = span_of(opcodes, count, "opcodes");
    core::joined_job().accept_guest_messages({all.begin(), all.end()});
  });
}
