#include "gateway/call.hpp"

#include <algorithm>
#include <variant>

#include "common/names.hpp"
#include "gateway/limits.hpp"
#include "gateway/status_error.hpp"
#include "rma/applier.hpp"

namespace farside::services {
namespace {

using absl::StatusCode;
using detail::Verb;

StatusCode status_code_of(const std::exception& failure) {
  if (const auto* refusal = dynamic_cast<const StatusError*>(&failure)) return refusal->code();
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr) return StatusCode::kInternal;
  switch (error->code()) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kTooLarge: return StatusCode::kInvalidArgument;
    case ErrorCode::kOutOfRange: return StatusCode::kOutOfRange;
    case ErrorCode::kStaleHandle: return StatusCode::kNotFound;
    case ErrorCode::kDenied: return StatusCode::kPermissionDenied;
    case ErrorCode::kExhausted: return StatusCode::kResourceExhausted;
    case ErrorCode::kJobFailed: return StatusCode::kFailedPrecondition;
    case ErrorCode::kUnreachable: return StatusCode::kUnavailable;
    default: return StatusCode::kInternal;
  }
}

std::span<std::byte> memory_of(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

[[noreturn]] void refuse_bad_blocks(const ResolvedExposure& target) {
  refuse(StatusCode::kInternal, "the control service has a bad block of ", target.title());
}

/// An operation of a batch that has been checked.
struct PlannedTransfer {
  TransferPlan plan;
  std::string source;
};
using Planned = std::variant<PlannedTransfer, AtomicPlan>;

Planned plan_operation(GatewayCall& call, const v1::Operation& operation) {
  const auto write = [&](Verb verb, const v1::Write& body) {
    PlannedTransfer planned{call.plan(verb, body.update()), body.data()};
    check_data_size(planned.plan, body.data().size());
    return planned;
  };
  switch (operation.body_case()) {
    case v1::Operation::kGet: return PlannedTransfer{call.plan(operation.get())};
    case v1::Operation::kPut: return write(Verb::kPut, operation.put());
    case v1::Operation::kAccumulate: return write(Verb::kAccumulate, operation.accumulate());
    case v1::Operation::kGetAccumulate:
      return write(Verb::kGetAccumulate, operation.get_accumulate());
    case v1::Operation::kAtomic: return call.plan(operation.atomic());
    case v1::Operation::BODY_NOT_SET: break;
  }
  refuse_argument("it is empty");
}

}  // namespace

void check_data_size(const TransferPlan& plan, std::uint64_t given) {
  const std::uint64_t wanted = plan.selection.bytes();
  if (given == wanted) return;
  refuse_argument("the data has ", given > wanted ? "at least " : "", given,
                  " bytes, and its region ", wanted);
}

void GatewayCall::check_token() const {
  if (!revoked_) return;
  refuse(StatusCode::kUnauthenticated, "the token ", quote(grant_.name),
         " has been removed from the gateway's token file, or narrowed there");
}

std::shared_ptr<const ResolvedExposure> GatewayCall::find(const v1::Region& region) {
  check_name("job", region.job());
  check_name("exposed", region.name());
  return parts_.directory.find(region.job(), region.name(), region.handle());
}

TransferPlan GatewayCall::plan(const v1::Region& region) {
  grant_.require(Scope::kRead, region.job());
  return plan_get(find(region), region);
}

TransferPlan GatewayCall::plan(Verb verb, const v1::Update& update) {
  writes_.push_back(concat(verb == Verb::kPut          ? "put"
                           : verb == Verb::kAccumulate ? "accumulate"
                                                       : "get-accumulate",
                           " to ", describe(update.region())));
  grant_.require(Scope::kWrite, update.region().job());
  if (has_result(verb)) grant_.require(Scope::kRead);
  return plan_write(find(update.region()), verb, update);
}

AtomicPlan GatewayCall::plan(const v1::AtomicRequest& request) {
  if (request.operation() != v1::ATOMIC_OPERATION_LOAD) {
    writes_.push_back("atomic on " + describe(request.region()));
    grant_.require(Scope::kWrite);
  }
  grant_.require(Scope::kRead, request.region().job());
  return plan_atomic(find(request.region()), request);
}

template <class Visit>
void GatewayCall::for_each_share(const TransferPlan& plan, const Selection& piece, Visit visit) {
  if (plan.owner) {
    if (const auto share = piece.share_of(std::array{INT64_C(0)}, std::array{INT64_MAX})) {
      visit(*plan.owner, *share);
    }
    return;
  }
  const auto& owners = plan.target->exposure().owners();
  for (int owner = 0; owner < owners.size(); ++owner) {
    const auto& lower = owners[owner].lower();
    const auto& upper = owners[owner].upper();
    if (std::cmp_less(std::min(lower.size(), upper.size()), piece.dimensions)) {
      refuse_bad_blocks(*plan.target);
    }
    if (const auto share =
            piece.share_of({lower.data(), piece.dimensions}, {upper.data(), piece.dimensions})) {
      visit(owner, *share);
    }
  }
}

void GatewayCall::start(RankRequests& requests, const TransferPlan& plan, const Selection& piece,
                        std::string& data, std::string& earlier) {
  check_token();
  if (has_result(plan.action.verb)) earlier.resize(piece.bytes());
  const std::span<std::byte> source = memory_of(data);
  const std::span<std::byte> result = memory_of(earlier);
  const bool writes = reads_source(plan.action.verb);
  const bool reads = has_result(plan.action.verb);
  if (writes) piece.mirror(source.data());
  if (writes && plan.target->exposure().type() == v1::ELEMENT_TYPE_BOOL) {
    // NumPy takes any byte but 0 for true. In the job, a `bool` above 1 is undefined behaviour.
    for (std::byte& flag : source) flag = std::min(flag, std::byte{1});
  }
  std::uint64_t covered = 0;
  for_each_share(plan, piece, [&](int owner, const Selection::Share& share) {
    const detail::Transfer part{plan.action, source.subspan(writes ? share.local_offset : 0),
                                result.subspan(reads ? share.local_offset : 0)};
    requests.start(plan.target, owner, writes,
                   [&](ClientConnection& connection, const Capability& capability) {
                     return connection.transfer(capability, share.remote_offset, part,
                                                share.layout);
                   });
    covered += share.bytes;
  });
  // `result` may hold an earlier call's bytes.
  if (covered != piece.bytes()) refuse_bad_blocks(*plan.target);
}

void GatewayCall::conclude(const TransferPlan& plan, const Selection& piece, std::string& earlier) {
  if (reads_source(plan.action.verb)) parts_.counters.bytes_written += piece.bytes();
  if (!has_result(plan.action.verb)) return;
  piece.mirror(memory_of(earlier).data());
  parts_.counters.bytes_read += piece.bytes();
}

void GatewayCall::transfer(const TransferPlan& plan, const Selection& piece, std::string& data,
                           std::string& earlier) {
  RankRequests requests = new_requests();
  start(requests, plan, piece, data, earlier);
  requests.finish();
  conclude(plan, piece, earlier);
}

void GatewayCall::read(const TransferPlan& plan,
                       detail::FunctionRef<void(std::string& data, bool last)> pass_on) {
  Pieces pieces(plan.selection, kPieceBytes);
  std::string nothing;
  std::string arriving;
  std::string arrived;
  RankRequests requests = new_requests();
  const auto start_next = [&]() -> std::optional<Selection> {
    if (pieces.done()) return std::nullopt;
    const Selection piece = pieces.next();
    start(requests, plan, piece, nothing, arriving);
    return piece;
  };
  for (std::optional<Selection> piece = start_next(); piece;) {
    requests.finish();
    conclude(plan, *piece, arriving);
    arrived.swap(arriving);
    piece = start_next();
    pass_on(arrived, !piece);
  }
}

std::int64_t GatewayCall::apply(const AtomicPlan& plan) {
  check_token();
  std::uint64_t earlier = 0;
  RankRequests requests = new_requests();
  for_each_share(plan.word, plan.word.selection, [&](int owner, const Selection::Share& share) {
    requests.start(plan.word.target, owner, plan.call.op != detail::AtomicOp::kLoad,
                   [&](ClientConnection& connection, const Capability& capability) {
                     return connection.atomic(capability, share.remote_offset, plan.call, earlier);
                   });
  });
  requests.finish();
  return plan.call.width == 4 && plan.is_signed ? static_cast<std::int32_t>(earlier)
                                                : static_cast<std::int64_t>(earlier);
}

const RankConnectionPool* GatewayCall::only_owner_of_get(const TransferPlan& plan) {
  const RankConnectionPool* pool = nullptr;
  int owners = 0;
  for_each_share(plan, plan.selection, [&](int owner, const Selection::Share& /*share*/) {
    pool = plan.target->pools.at(owner).get();
    ++owners;
  });
  return owners == 1 && plan.action.verb == Verb::kGet ? pool : nullptr;
}

void GatewayCall::serve(const v1::ListExposuresRequest& request,
                        v1::ListExposuresResponse& response) {
  constexpr int kPageSize = 256;
  grant_.require(Scope::kRead, request.job());
  if (request.page_size() < 0) refuse_argument("the page size is negative");
  if (!request.name().empty()) {
    *response.add_exposures() =
        parts_.directory.look_up(request.job(), request.name(), 0)->exposure();
    return;
  }
  const int most = request.page_size() == 0 ? kPageSize : std::min(request.page_size(), kPageSize);
  v1::LocateExposuresRequest question;
  question.set_job(request.job());
  const v1::LocateExposuresResponse answer = parts_.control.call(question);
  for (const v1::Location& location : answer.locations()) {
    const v1::Exposure& exposure = location.exposure();
    if (exposure.name().empty()) {
      *response.mutable_opcodes() = exposure.opcodes();
    } else if (exposure.name() >= request.page_token()) {
      // A page never ends between two of one name.
      if (response.exposures_size() >= most &&
          exposure.name() != response.exposures().rbegin()->name()) {
        return response.set_next_page_token(exposure.name());
      }
      *response.add_exposures() = exposure;
    }
  }
}

void GatewayCall::serve(const v1::AtomicRequest& request, v1::AtomicResponse& response) {
  response.set_earlier(apply(plan(request)));
}

void GatewayCall::serve(const v1::BatchRequest& request, v1::BatchResponse& response) {
  if (request.operations_size() > kMaxBatchOperations) {
    refuse_argument("the batch has ", request.operations_size(), " operations; the limit is ",
                    kMaxBatchOperations);
  }
  std::vector<Planned> steps;
  std::uint64_t bytes = 0;
  for (const v1::Operation& operation : request.operations()) {
    try {
      steps.push_back(plan_operation(*this, operation));
    } catch (const std::exception& failure) {
      if (request.operations_size() == 1) throw;
      refuse(status_code_of(failure), "operation ", steps.size(), ": ", failure.what());
    }
    if (const auto* step = std::get_if<PlannedTransfer>(&steps.back())) {
      bytes += step->plan.selection.bytes();
    }
    if (bytes > kPieceBytes) {
      refuse_argument("the batch's regions have more than the limit of ",
                      format_bytes(kPieceBytes));
    }
  }
  // Only a run of gets from one rank is in flight together, which keeps the batch's order.
  RankRequests requests = new_requests();
  const RankConnectionPool* run_at = nullptr;
  for (Planned& step : steps) {
    v1::Result& result = *response.add_results();
    auto* planned = std::get_if<PlannedTransfer>(&step);
    const RankConnectionPool* owner =
        planned != nullptr ? only_owner_of_get(planned->plan) : nullptr;
    if (std::exchange(run_at, owner) != owner || owner == nullptr) requests.finish();
    if (planned != nullptr) {
      start(requests, planned->plan, planned->plan.selection, planned->source,
            *result.mutable_data());
    } else {
      result.set_earlier(apply(std::get<AtomicPlan>(step)));
    }
  }
  requests.finish();
  for (int index = 0; index < response.results_size(); ++index) {
    if (const auto* planned = std::get_if<PlannedTransfer>(&steps[index])) {
      conclude(planned->plan, planned->plan.selection,
               *response.mutable_results(index)->mutable_data());
    }
  }
}

void GatewayCall::serve(const v1::SendRequest& request, v1::SendResponse& response) {
  writes_.push_back(concat(
      "message of opcode ", request.opcode(), " to ",
      request.has_group() ? "group " + quote(request.group()) : concat("rank ", request.rank()),
      " of job ", quote(request.job())));
  grant_.require(Scope::kWrite, request.job());
  if (request.to_case() == v1::SendRequest::TO_NOT_SET) refuse_argument("give a rank or a group");
  const std::span words(request.words().data(), request.words().size());
  const Bytes data = std::as_bytes(std::span(request.data()));
  if (words.size_bytes() + data.size() > kMaxClientMessageBytes) {
    refuse_argument("the message has ", words.size_bytes() + data.size(), " bytes; the limit is ",
                    kMaxClientMessageBytes);
  }
  const std::shared_ptr<const ResolvedExposure> target =
      parts_.directory.find(request.job(), "", 0);
  const auto& opcodes = target->exposure().opcodes();
  if (std::count(opcodes.begin(), opcodes.end(), request.opcode()) == 0) {
    refuse(StatusCode::kPermissionDenied, target->title(), " accepts no message of opcode ",
           request.opcode(), " from guests");
  }
  if (request.has_group()) {
    v1::GetGroupRequest question;
    question.set_job(request.job());
    question.set_name(request.group());
    *response.mutable_ranks() = parts_.control.call(question).members();
  } else {
    response.add_ranks(request.rank());
  }
  check_token();
  RankRequests requests = new_requests();
  for (const int rank : response.ranks()) {
    requests.start(target, target->owner_with(rank), true,
                   [&](ClientConnection& connection, const Capability& capability) {
                     return connection.send(capability, request.opcode(), words, data);
                   });
  }
  requests.finish();
}

absl::Status GatewayCall::status_of(const std::exception& failure) const {
  const std::string message = plain_text(failure.what());
  if (!may_have_written_) return {status_code_of(failure), message};
  return absl::AbortedError("the write broke off, and may have been applied in part: " + message);
}

}  // namespace farside::services
