#pragma once

#include <farside/core/memory.hpp>
#include <farside/token.hpp>
#include <span>

// The core's active messages. `RawMessages` and `Token` say what they promise.
#pragma GCC visibility push(default)
namespace farside::core {

Status request_short(int rank, int handler, Arguments arguments);
Status request_medium(int rank, int handler, std::span<const std::byte> payload,
                      Arguments arguments);
/// Never waits and runs no handler. `sent` says whether the target had room.
Status try_request_medium(int rank, int handler, std::span<const std::byte> payload,
                          Arguments arguments, bool& sent);
/// `completion` is that of the payload's put.
Started request_long(const Place& to, int handler, std::span<const std::byte> payload,
                     Arguments arguments, Completion completion);

/// `room` says whether a message with `bytes` of arguments and medium payload could be sent without
/// waiting. Another thread may take the room. The second is for a request's handler.
Status has_room_for_request(int rank, std::size_t bytes, bool& room);
Status has_room_for_reply(const Token& token, std::size_t bytes, bool& room);

/// Runs the handlers of messages that have arrived. `ran` says whether there were any.
Status poll(bool& ran);
/// `poll` for an interface whose programs wait by polling in a loop. While no message comes it
/// yields the core if ranks outnumber cores, and tells `farside why` where the thread polls.
Status spin_poll();

}  // namespace farside::core
#pragma GCC visibility pop
