// The library's side of tagged_messages.hpp.

#include "api/entry.hpp"
#include "base/clock.hpp"

namespace farside {
namespace {

using GroupAction = bootstrap::Group::Action;

Pattern pattern_of(const Runtime& runtime, const Match& match, const char* action) {
  if (match.sender.value_or(kGuest) != kGuest) runtime.placement.check_rank(*match.sender, action);
  return {match.opcode, match.sender};
}

Wait wait_for_match(const Match& match, std::uint64_t deadline_ns) {
  return {.cause = telemetry::WaitCause::kMessage,
          .subject = match.sender.value_or(kGuest) != kGuest ? *match.sender : telemetry::kAnything,
          .detail = match.opcode ? *match.opcode : telemetry::kAnything,
          .deadline_ns = deadline_ns};
}

std::optional<Packet> receive_until(const Match& match, std::uint64_t deadline_ns,
                                    const TaggedMessages::Others& others) {
  Runtime& runtime = enter("receive");
  const Pattern pattern = pattern_of(runtime, match, "receive");
  const Wait wait = wait_for_match(match, deadline_ns);
  if (!others) [[likely]]
    return runtime.matcher.receive(pattern, wait);
  // Past the deadline only what is already here counts, or a stream of others would never end it.
  std::optional<std::size_t> left;
  while (!left || (*left)-- != 0) {
    std::optional<Packet> packet = enter("receive").matcher.receive({}, wait);
    if (!packet || pattern.matches(packet->opcode(), packet->sender())) return packet;
    if (!left && deadline_ns != 0 && monotonic_ns() >= deadline_ns) left = runtime.matcher.stored();
    others(*std::move(packet));
  }
  return std::nullopt;
}

std::vector<int> ask_group(const char* action, GroupAction what, std::string_view name) {
  Runtime& runtime = enter(action);
  check_name("a group's", name);
  const std::uint64_t call = runtime.agent.ask_group(what, std::string(name));
  std::optional<AgentClient::GroupAnswer> answer;
  runtime.engine.wait({telemetry::WaitCause::kControl},
                      [&] { return (answer = runtime.agent.take_group_answer(call)).has_value(); });
  if (!answer->outcome.ok) fail(answer->outcome.code, answer->outcome.message);
  return std::move(answer->members);
}

}  // namespace

void TaggedMessages::send(int rank, Opcode opcode, Words words, Bytes data) const {
  enter_to_send("send").matcher.send(rank, opcode, words, data);
}

Packet TaggedMessages::receive(const Match& match, const Others& others) const {
  return *receive_until(match, 0, others);
}

std::optional<Packet> TaggedMessages::receive_for(const Match& match, Timeout timeout,
                                                  const Others& others) const {
  return receive_until(match, deadline_after(timeout), others);
}

std::optional<PacketInfo> TaggedMessages::probe(const Match& match, Timeout timeout) const {
  Runtime& runtime = enter("probe");
  return runtime.matcher.probe(pattern_of(runtime, match, "probe"),
                               wait_for_match(match, deadline_after(timeout)));
}

void TaggedMessages::name_opcode(Opcode opcode, std::string_view name) const {
  check_name("an opcode's", name);
  enter("name_opcode").matcher.name(opcode, name);
}

std::vector<int> TaggedMessages::join_group(std::string_view name) const {
  return ask_group("join_group", GroupAction::kJoin, name);
}

void TaggedMessages::leave_group(std::string_view name) const {
  ask_group("leave_group", GroupAction::kLeave, name);
}

std::vector<int> TaggedMessages::group_members(std::string_view name) const {
  return ask_group("group_members", GroupAction::kList, name);
}

std::vector<int> TaggedMessages::send_to_group(std::string_view name, Opcode opcode, Words words,
                                               Bytes data) const {
  std::vector<int> members = ask_group("send_to_group", GroupAction::kList, name);
  for (const int member : members) send(member, opcode, words, data);
  return members;
}

}  // namespace farside
