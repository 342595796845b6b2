// The library's side of exposing.hpp.

#include "base/element_name.hpp"
#include "base/npy_descr.hpp"
#include "base/random.hpp"

#include "api/entry.hpp"

namespace farside {
namespace {

/// Collective: opens `exposure` to guests on every member of `team`, or throws on all. `notice` has
/// what is particular to its kind, and `terms` what the members must agree on.
void publish(Runtime& runtime, Collectives& team, Exposure exposure, bootstrap::Expose notice,
             const std::string& terms) {
  Collectives::Call call(team, Collective::kExpose);
  std::exception_ptr failure;
  try {
    runtime.exposures.check_room_for(exposure.name);
    notice.host = runtime.admission.welcome.address;
    const ClientListener& listener = runtime.exposures.open(notice.host);
    notice.port = listener.port();
    notice.reader_secret = listener.secrets().reader;
    notice.writer_secret = listener.secrets().writer;
  } catch (const Error&) {
    failure = std::current_exception();
  }
  // The greatest complement is that of the lowest rank.
  const auto rank = static_cast<std::uint64_t>(team.members().rank());
  const auto key = [rank] { return rank == 0 ? random_key() : 0; };
  const std::optional<Totals> agreed = call.all_reduce(
      {{key(), key()}, {key(), failure ? ~rank : 0}}, digest(concat(terms, ' ', exposure.name)));
  if (!agreed) {
    fail(ErrorCode::kMismatch, "expose of '", printable(exposure.name),
         "' here, and of another name, memory, access or opcodes on another rank");
  }
  if (failure) std::rethrow_exception(failure);
  if (agreed->maxima[1] != 0) {
    fail(ErrorCode::kMismatch, "expose failed on rank ",
         team.members().job_rank(static_cast<int>(~agreed->maxima[1])),
         "; that rank's error says why");
  }
  notice.handle = exposure.handle = agreed->sums[0];
  notice.read_key = exposure.read_key = agreed->sums[1];
  notice.write_key = exposure.write_key = agreed->maxima[0];
  notice.name = exposure.name;
  notice.writable = exposure.writable;
  notice.members = team.members().size();
  runtime.exposures.add(std::move(exposure));

  const std::uint64_t handle = notice.handle;
  runtime.agent.ask(std::move(notice));
  std::optional<bootstrap::ExposeDone> answer;
  runtime.engine.wait({.cause = telemetry::WaitCause::kControl, .handles_requests = false}, [&] {
    return (answer = runtime.agent.take_expose_answer(handle)).has_value();
  });
  // The answer may come in time on one host and not on another.
  const bool refused = !answer->refusal.empty();
  if (call.all_reduce({{refused}}).sums[0] == 0) return;
  runtime.withdraw(handle);
  const DisseminationBarrier::Entry code{static_cast<std::uint64_t>(answer->code)};
  const auto first = call.first_offer(refused ? std::optional(code) : std::nullopt);
  if (refused) fail(answer->code, answer->refusal);
  fail(static_cast<ErrorCode>(first.entry[0]), "expose has had no answer or was refused on rank ",
       team.members().job_rank(first.rank), "; that rank's error says which");
}

}  // namespace

void detail::expose(std::string_view name, std::uint64_t segment, const Distribution* distribution,
                    Element element, GuestAccess access, std::string_view descr) {
  Runtime& runtime = enter("expose");
  check_name("an exposed", name);
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "expose needs a name");
  const SegmentRecord& record = SegmentTable::find(segment, "expose");
  bootstrap::Expose notice{.element = element, .bytes = record.own.size()};
  if (!descr.empty()) {
    const NpyDescr parsed(descr);
    if (element.type != ElementType::kOpaque || parsed.bytes != element.bytes) {
      fail(ErrorCode::kInvalidArgument, "expose is given the fields of a struct of ", parsed.bytes,
           " bytes, padding included, for ", element_name(element));
    }
    notice.descr = parsed.text;
  }
  if (element.bytes > kMaxElementBytes || notice.descr.size() > kMaxDescrBytes) {
    fail(ErrorCode::kTooLarge, "expose takes elements of up to ", format_bytes(kMaxElementBytes),
         ", whose fields are described in up to ", format_bytes(kMaxDescrBytes));
  }
  if (distribution != nullptr) {
    const Patch block = distribution->block_of(record.team->members().rank());
    notice.dimensions = static_cast<std::uint32_t>(block.lower.size());
    for (std::size_t at = 0; at < block.lower.size(); ++at) {
      notice.extents[at] = {distribution->shape()[at], block.lower[at], block.upper[at]};
    }
  }
  const bool writable = access == GuestAccess::kReadWrite;
  publish(runtime, *record.team,
          {.name = std::string(name),
           .writable = writable,
           .segment = segment,
           .element = element,
           .window = runtime.segments.own_window(segment, "expose")},
          notice,
          concat(segment, ' ', writable, ' ', notice.dimensions, ' ',
                 static_cast<int>(element.type), ' ', element.bytes, notice.descr));
}

void Exposing::withdraw(std::string_view name) const {
  Runtime& runtime = enter("withdraw");
  const std::optional<Exposure> exposure = runtime.exposures.find(name);
  if (!exposure || name.empty()) {
    fail(ErrorCode::kStaleHandle, "withdraw of '", printable(name), "', which is not exposed");
  }
  Collectives::Call call(*SegmentTable::find(exposure->segment, "withdraw").team,
                         Collective::kWithdraw);
  if (!call.sync(static_cast<std::uint32_t>(exposure->handle))) {
    fail(ErrorCode::kMismatch, "withdraw of '", printable(name),
         "' here, and of another name on another rank");
  }
  runtime.withdraw(exposure->handle);
  call.sync();
}

void Exposing::accept_guest_messages(const std::vector<Opcode>& opcodes) const {
  Runtime& runtime = enter("accept_guest_messages");
  bootstrap::Expose notice;
  if (opcodes.empty() || opcodes.size() > notice.opcodes.size()) {
    fail(ErrorCode::kInvalidArgument, "accept_guest_messages takes 1 to ", notice.opcodes.size(),
         " opcodes, and not ", opcodes.size());
  }
  std::string terms;
  for (const Opcode opcode : opcodes) {
    notice.opcodes[notice.opcode_count++] = opcode;
    terms += concat(opcode, ',');
  }
  publish(runtime, runtime.world, {.writable = true, .opcodes = opcodes}, notice, terms);
}

}  // namespace farside
