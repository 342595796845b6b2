// Each call has a thread, which holds two pieces of data at most and blocks on its own client
// alone. gRPC's flow control does the rest.

#include <functional>
#include <thread>

#include "common/names.hpp"
#include "common/time.hpp"
#include "farside/v1/gateway.grpc.pb.h"
#include "gateway/limits.hpp"
#include "gateway/services.hpp"
#include "gateway/status_error.hpp"
#include "rpc/probation.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;
using detail::Verb;
using Context = grpc::ServerContext;

[[noreturn]] void refuse_as_cancelled() {
  refuse(absl::StatusCode::kCancelled, "the client has gone");
}

/// With `last` the response leaves in one packet with the call's status.
template <class Writer, class Response>
void respond(Writer& writer, const Response& response, bool last = false) {
  if (last) return writer.WriteLast(response, {});
  if (!writer.Write(response)) refuse_as_cancelled();
}

/// Applies a stream of requests. `pass_on(earlier)` gets each piece's result, if the verb has one.
template <class Request, class Reader, class PassOn>
void apply_stream(GatewayCall& call, const Context& context, Reader& reader, Verb verb,
                  PassOn pass_on) {
  Request request;
  if (!reader.Read(&request) || !request.has_update()) {
    refuse_argument("the first request must have an update, and at most ",
                    format_bytes(kMaxGatewayRequestBytes));
  }
  const TransferPlan plan = call.plan(verb, request.update());
  std::uint64_t given = request.data().size();
  std::string_view unused = request.data();
  const auto read_more = [&] {
    if (!reader.Read(&request)) return false;
    if (request.has_update()) refuse_argument("only the first request may have an update");
    given += request.data().size();
    unused = request.data();
    return true;
  };
  const auto expect_end = [&] {
    while (unused.empty() && read_more()) continue;
    if (context.IsCancelled()) refuse_as_cancelled();
    check_data_size(plan, given);
  };

  std::string source;
  std::string result;
  Pieces pieces(plan.selection, kPieceBytes);
  if (pieces.done()) expect_end();
  while (!pieces.done()) {
    const Selection piece = pieces.next();
    for (source.clear(); source.size() < piece.bytes();) {
      if (unused.empty() && !read_more()) expect_end();
      const std::string_view taken = unused.substr(0, piece.bytes() - source.size());
      source += taken;
      unused.remove_prefix(taken.size());
    }
    // The last piece waits for the stream's end, so a small write of a wrong size changes nothing.
    if (pieces.done() || given > plan.selection.bytes()) expect_end();
    call.transfer(plan, piece, source, result);
    pass_on(result);
  }
}

void sleep_unless_cancelled(const GatewayCall& call, const Context& context, TimePoint until) {
  // A blocking call cannot wait for its cancellation.
  for (; Clock::now() < until;
       std::this_thread::sleep_until(std::min(until, Clock::now() + 200ms))) {
    call.check_token();
    if (context.IsCancelled()) refuse_as_cancelled();
  }
}

class GatewayMethods final : public v1::GatewayService::Service {
 public:
  template <class Response, class Request>
  using Duplex = grpc::ServerReaderWriter<Response, Request>;

  GatewayMethods(GatewayParts& parts, Authenticator& authenticator)
      : parts_(parts), authenticator_(authenticator) {}

  grpc::Status ListExposures(Context* context, const v1::ListExposuresRequest* request,
                             v1::ListExposuresResponse* response) override {
    return run(context, [&](auto& call) { call.serve(*request, *response); });
  }
  grpc::Status Atomic(Context* context, const v1::AtomicRequest* request,
                      v1::AtomicResponse* response) override {
    return run(context, [&](auto& call) { call.serve(*request, *response); });
  }
  grpc::Status Batch(Context* context, const v1::BatchRequest* request,
                     v1::BatchResponse* response) override {
    return run(context, [&](auto& call) { call.serve(*request, *response); });
  }
  grpc::Status Send(Context* context, const v1::SendRequest* request,
                    v1::SendResponse* response) override {
    return run(context, [&](auto& call) { call.serve(*request, *response); });
  }
  grpc::Status Ping(Context* context, const v1::PingRequest* /*request*/,
                    v1::PingResponse* /*response*/) override {
    return run(context, [](auto&) {});
  }

  grpc::Status Get(Context* context, const v1::GetRequest* request,
                   grpc::ServerWriter<v1::GetResponse>* writer) override {
    return run(context, [&](GatewayCall& call) {
      const TransferPlan plan = call.plan(request->region());
      v1::GetResponse response;
      call.read(plan, [&](std::string& data, bool last) {
        response.mutable_data()->swap(data);
        respond(*writer, response, last);
        response.mutable_data()->swap(data);
      });
    });
  }

  grpc::Status Put(Context* context, grpc::ServerReader<v1::PutRequest>* reader,
                   v1::PutResponse* /*response*/) override {
    return run(context, [&](GatewayCall& call) {
      apply_stream<v1::PutRequest>(call, *context, *reader, Verb::kPut, [](auto&) {});
    });
  }
  grpc::Status Accumulate(Context* context, grpc::ServerReader<v1::AccumulateRequest>* reader,
                          v1::AccumulateResponse* /*response*/) override {
    return run(context, [&](GatewayCall& call) {
      apply_stream<v1::AccumulateRequest>(call, *context, *reader, Verb::kAccumulate, [](auto&) {});
    });
  }
  grpc::Status GetAccumulate(
      Context* context,
      Duplex<v1::GetAccumulateResponse, v1::GetAccumulateRequest>* stream) override {
    return run(context, [&](GatewayCall& call) {
      v1::GetAccumulateResponse response;
      apply_stream<v1::GetAccumulateRequest>(call, *context, *stream, Verb::kGetAccumulate,
                                             [&](std::string& earlier) {
                                               response.mutable_data()->swap(earlier);
                                               respond(*stream, response);
                                             });
    });
  }

  grpc::Status Subscribe(Context* context,
                         Duplex<v1::SubscribeResponse, v1::SubscribeRequest>* stream) override {
    return run(context, [&](GatewayCall& call) {
      v1::SubscribeRequest request;
      if (!stream->Read(&request)) refuse_argument("the call has no request");
      const Duration interval = from_proto(request.interval());
      if (interval < 1ms) refuse_argument("the interval must be at least 1ms");
      const TransferPlan plan = call.plan(request.region());
      if (plan.selection.bytes() == 0) refuse_argument("the region is empty");

      v1::SubscribeResponse response;
      const TimePoint start = Clock::now();
      for (std::int64_t frame = 0;;) {
        response.set_frame(frame);
        *response.mutable_read_time() = to_timestamp(std::chrono::system_clock::now());
        call.read(plan, [&](std::string& data, bool last) {
          response.mutable_data()->swap(data);
          response.set_last(last);
          respond(*stream, response);
          response.mutable_data()->swap(data);
        });
        if (v1::SubscribeRequest next; request.paced() && !stream->Read(&next)) return;
        sleep_unless_cancelled(call, *context, start + ++frame * interval);
        const std::int64_t due = (Clock::now() - start) / interval;
        parts_.counters.dropped_frames += due - std::exchange(frame, due);
      }
    });
  }

 private:
  template <class Work>
  grpc::Status run(Context* context, const Work& work) {
    return run_call(parts_, authenticator_, *context,
                    [&](GatewayCall& call, const Grant&) { work(call); });
  }

  GatewayParts& parts_;
  Authenticator& authenticator_;
};

absl::Status run_granted(GatewayParts& parts, Authenticator& authenticator, const Grant& grant,
                         Context& context,
                         detail::FunctionRef<void(GatewayCall&, const Grant&)> work) {
  const RevokedCalls::Watch watch(parts.revoked, authenticator, context, grant);
  GatewayCall call(parts, grant, watch.revoked());
  absl::Status status;
  try {
    if (++parts.counters.calls_in_progress > kMaxGatewayCalls) {
      refuse(absl::StatusCode::kResourceExhausted, "the gateway has its limit of ",
             kMaxGatewayCalls, " calls in progress");
    }
    if (parts.stopping) refuse(absl::StatusCode::kUnavailable, "the gateway is stopping");
    work(call, grant);
  } catch (const std::exception& failure) {
    status = call.status_of(failure);
  }
  --parts.counters.calls_in_progress;
  for (const std::string& write : call.writes()) {
    authenticator.audit().add(
        {AuditLog::Kind::kWrite, write, grant.name, address_of_peer(context.peer()), status},
        Clock::now());
  }
  return status;
}

}  // namespace

grpc::Status run_call(GatewayParts& parts, Authenticator& authenticator,
                      grpc::ServerContext& context,
                      detail::FunctionRef<void(GatewayCall&, const Grant&)> work) {
  const absl::StatusOr<Grant> grant = authenticator.check(context);
  const absl::Status status =
      grant.ok() ? run_granted(parts, authenticator, *grant, context, work) : grant.status();
  if (!status.ok()) context.AddTrailingMetadata(kRefusalKey, "1");
  return to_grpc(status);
}

std::unique_ptr<grpc::Service> make_gateway_service(GatewayParts& parts,
                                                    Authenticator& authenticator) {
  return std::make_unique<GatewayMethods>(parts, authenticator);
}

}  // namespace farside::services
