#include "client/gateway_client.hpp"

#include "base/failure.hpp"
#include "client/admin_client.hpp"
#include "client/call_status.hpp"
#include "farside/v1/gateway.grpc.pb.h"
#include "gateway/limits.hpp"
#include "rpc/endpoints.hpp"

namespace farside::services {

struct GatewayClient::Channel {
  explicit Channel(const Access& where) : access(where), stub(open_channel(where)) {}

  struct Context : grpc::ClientContext {
    /// A transfer takes as long as it takes.
    explicit Context(const Channel& channel, bool is_transfer = false) {
      AddMetadata(kAuthorizationKey, channel.access.authorization);
      if (!is_transfer) set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
    }
    [[nodiscard]] bool refused() const { return GetServerTrailingMetadata().contains(kRefusalKey); }
  };

  void check(const Context& context, const grpc::Status& status) const {
    if (status.error_code() == grpc::UNAVAILABLE && context.refused()) {
      fail(ErrorCode::kUnreachable, plain_text(status.error_message()));
    }
    check_status(status, "the gateway", access);
  }

  Access access;
  mutable v1::GatewayService::Stub stub;
};

GatewayClient::GatewayClient(const MemoryOptions& options) {
  const std::vector<Access> gateways =
      options.gateway ? std::vector{access_to(*options.gateway, options.admin.credentials)}
                      : AdminClient::for_job(options.admin).gateways();
  if (gateways.empty()) {
    fail(ErrorCode::kUnreachable,
         "the control service knows no gateway: an embedded one starts it when its job first "
         "exposes something, and prints why if it cannot; another needs farside gateway");
  }
  // One that has died stays on the list for a few seconds.
  for (const Access& access : gateways) {
    channel_ = std::make_unique<Channel>(access);
    if (&access == &gateways.back()) break;
    Channel::Context context(*channel_);
    if (v1::PingResponse answer; channel_->stub.Ping(&context, {}, &answer).ok()) break;
  }
}

GatewayClient::~GatewayClient() = default;

std::vector<v1::Exposure> GatewayClient::list(const std::string& job,
                                              const std::string& name) const {
  v1::ListExposuresRequest request;
  request.set_job(job);
  request.set_name(name);
  std::vector<v1::Exposure> all;
  do {
    Channel::Context context(*channel_);
    v1::ListExposuresResponse page;
    channel_->check(context, channel_->stub.ListExposures(&context, request, &page));
    all.insert(all.end(), page.exposures().begin(), page.exposures().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return all;
}

void GatewayClient::get(const v1::Region& region,
                        const std::function<void(std::string_view)>& take) const {
  v1::GetRequest request;
  *request.mutable_region() = region;
  Channel::Context context(*channel_, true);
  const auto reader = channel_->stub.Get(&context, request);
  for (v1::GetResponse response; reader->Read(&response);) take(response.data());
  channel_->check(context, reader->Finish());
}

void GatewayClient::put(const v1::Update& update,
                        const std::function<void(std::string&)>& fill) const {
  v1::PutRequest request;
  *request.mutable_update() = update;
  Channel::Context context(*channel_, true);
  v1::PutResponse response;
  const auto writer = channel_->stub.Put(&context, &response);
  while (writer->Write(request)) {
    request.clear_update();
    fill(*request.mutable_data());
    if (request.data().empty()) break;
  }
  writer->WritesDone();
  const grpc::Status status = explain_status(writer->Finish(), channel_->access);
  if (status.error_code() == grpc::UNAVAILABLE && !context.refused()) {
    fail(ErrorCode::kUnreachable, "the put broke off, and may have been applied in part: ",
         plain_text(status.error_message()));
  }
  channel_->check(context, status);
}

}  // namespace farside::services
