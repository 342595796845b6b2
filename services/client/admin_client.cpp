#include "client/admin_client.hpp"

#include <deque>
#include <future>
#include <thread>

#include "base/failure.hpp"
#include "client/call_status.hpp"
#include "client/discovery_socket.hpp"
#include "common/names.hpp"
#include "farside/v1/admin.grpc.pb.h"
#include "rpc/endpoints.hpp"
#include "slurm/squeue.hpp"

namespace farside::services {

using Stub = v1::AdminService::Stub;

struct AdminClient::Channel {
  template <class Question, class Answer>
  Answer call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Question&, Answer*),
              const Question& question,
              std::chrono::seconds timeout = std::chrono::seconds(10)) const {
    Answer answer;
    check(try_call(method, question, answer, timeout));
    return answer;
  }

  template <class Question, class Answer>
  grpc::Status try_call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Question&,
                                                     Answer*),
                        const Question& question, Answer& answer,
                        std::chrono::seconds timeout = std::chrono::seconds(10)) const {
    grpc::ClientContext context;
    context.AddMetadata(kAuthorizationKey, access.authorization);
    context.set_deadline(std::chrono::system_clock::now() + timeout);
    return (*stub.*method)(&context, question, &answer);
  }

  void check(const grpc::Status& status) const {
    check_status(status, "the control service", access);
  }

  Access access;
  std::string address;
  std::unique_ptr<Stub> stub;
};

AdminClient::AdminClient(const Access& access)
    : channel_(std::make_shared<Channel>(Channel{
          access, access.address.text(), v1::AdminService::NewStub(open_channel(access))})) {}

std::vector<AdminClient> AdminClient::all(const AdminOptions& options) {
  if (options.control) return {AdminClient(access_to(*options.control, options.credentials))};
  std::vector<AdminClient> clients;
  for (const Access& access : find_embedded_services()) clients.emplace_back(access);
  return clients;
}

std::vector<AdminClient> AdminClient::in_slurm(const AdminOptions& options) {
  std::vector<AdminClient> clients;
  if (options.control) return clients;
  const std::vector<SlurmStep> steps = running_steps(options.job);
  if (steps.empty()) return clients;
  const auto tokens = Tokens::load(options.credentials.token_file);
  const auto tls = Tls::load(options.credentials.tls);
  std::deque<std::future<std::optional<AdminClient>>> knocks;
  const auto hear_one = [&] {
    if (auto client = knocks.front().get()) clients.push_back(std::move(*client));
    knocks.pop_front();
  };
  for (const SlurmStep& step : steps) {
    for (const Access& candidate : step.candidates(tokens, tls)) {
      constexpr std::size_t kAtOnce = 64;
      if (knocks.size() == kAtOnce) hear_one();
      knocks.push_back(std::async(std::launch::async, [candidate]() -> std::optional<AdminClient> {
        AdminClient client(candidate);
        try {
          client.channel_->call(&Stub::GetAccess, v1::GetAccessRequest(), std::chrono::seconds(3));
        } catch (const Error&) {
          return std::nullopt;  // Nothing is there, or something else.
        }
        return client;
      }));
    }
  }
  while (!knocks.empty()) hear_one();
  return clients;
}

AdminClient AdminClient::for_job(const AdminOptions& options) {
  std::vector<AdminClient> clients = all(options);
  if (options.control) return clients.front();
  const std::string name = options.job.value_or("");
  const auto lacks_job = [&](const AdminClient& client) {
    try {
      return client.job(name, 0).name() != name;
    } catch (const Error&) {
      return true;
    }
  };
  std::erase_if(clients, lacks_job);
  if (clients.empty()) std::erase_if(clients = in_slurm(options), lacks_job);
  if (clients.empty()) {
    fail(ErrorCode::kSystem, "you have no job ", quote(name),
         " with an embedded control service on this host or in a running Slurm step; for another, "
         "give --control HOST:PORT");
  }
  if (clients.size() > 1) {
    fail(ErrorCode::kSystem, clients.size(), " of your jobs are called ", quote(name),
         "; choose one with --control ", clients[0].address(), " or --control ",
         clients[1].address());
  }
  return clients.front();
}

std::vector<v1::Job> AdminClient::jobs(v1::ListJobsRequest request, int most) const {
  std::vector<v1::Job> result;
  while (std::ssize(result) < most) {
    request.set_page_size(most - static_cast<int>(result.size()));
    const v1::ListJobsResponse page = channel_->call(&Stub::ListJobs, request);
    if (request.has_filter() && !page.filtered()) {
      fail(ErrorCode::kSystem, "the service at ", address(), " is too old for filters; upgrade it");
    }
    result.insert(result.end(), page.jobs().begin(), page.jobs().end());
    if (page.next_page_token().empty()) break;
    request.set_page_token(page.next_page_token());
  }
  return result;
}

v1::JobRecord AdminClient::describe(const std::string& name, std::uint64_t attempt) const {
  v1::DescribeJobRequest request;
  request.set_job(name);
  request.set_attempt(attempt);
  v1::DescribeJobResponse response;
  const grpc::Status status = channel_->try_call(&Stub::DescribeJob, request, response);
  if (status.error_code() == grpc::UNIMPLEMENTED) {
    *response.mutable_record()->mutable_job() = job(name, attempt);
  } else {
    channel_->check(status);
  }
  return response.record();
}

void AdminClient::back_up(const std::function<void(std::string_view)>& write) const {
  grpc::ClientContext context;
  context.AddMetadata(kAuthorizationKey, channel_->access.authorization);
  const auto reader = channel_->stub->BackUpHistory(&context, {});
  for (v1::BackUpHistoryResponse part; reader->Read(&part);) write(part.data());
  channel_->check(reader->Finish());
}

v1::Job AdminClient::job(const std::string& name, std::uint64_t attempt) const {
  v1::GetJobRequest request;
  request.set_job(name);
  request.set_attempt(attempt);
  return channel_->call(&Stub::GetJob, request).job();
}

std::vector<v1::RankState> AdminClient::ranks(const std::string& job, bool include_events,
                                              const std::optional<v1::RankRange>& only) const {
  v1::ListRanksRequest request;
  request.set_job(job);
  request.set_include_events(include_events);
  if (only) *request.mutable_ranks() = *only;
  std::vector<v1::RankState> result;
  do {
    const v1::ListRanksResponse page = channel_->call(&Stub::ListRanks, request);
    result.insert(result.end(), page.ranks().begin(), page.ranks().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return result;
}

v1::DiagnoseJobResponse AdminClient::diagnose(const std::string& job, std::uint64_t attempt,
                                              const std::optional<v1::RankRange>& only,
                                              bool with_stacks) const {
  v1::DiagnoseJobRequest request;
  request.set_include_stacks(with_stacks);
  if (only) *request.mutable_ranks() = *only;
  request.set_job(job);
  request.set_attempt(attempt);
  return channel_->call(&Stub::DiagnoseJob, request, std::chrono::seconds(with_stacks ? 40 : 10));
}

v1::AbortJobResponse AdminClient::abort(const v1::AbortJobRequest& request) const {
  return channel_->call(&Stub::AbortJob, request);
}

v1::GetAccessResponse AdminClient::access() const {
  return channel_->call(&Stub::GetAccess, v1::GetAccessRequest());
}

std::vector<Access> AdminClient::gateways() const {
  v1::FindGatewaysResponse found;
  while ((found = channel_->call(&Stub::FindGateways, v1::FindGatewaysRequest())).starting()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  std::vector<Access> all;
  for (const v1::GatewayAddress& given : found.addresses()) {
    Address& address = all.emplace_back(channel_->access).address;
    if (!given.host().empty()) address.host = given.host();
    if (given.port() != 0) address.port = given.port();
  }
  return all;
}

void AdminClient::watch(const v1::WatchJobsRequest& request,
                        const std::function<bool(const v1::WatchJobsResponse&)>& see) const {
  grpc::ClientContext context;
  context.AddMetadata(kAuthorizationKey, channel_->access.authorization);
  const auto reader = channel_->stub->WatchJobs(&context, request);
  bool wanted = true;
  for (v1::WatchJobsResponse news; reader->Read(&news);) {
    wanted = wanted && see(news);
    if (!wanted) context.TryCancel();
  }
  const grpc::Status status = reader->Finish();
  if (wanted) channel_->check(status);
}

const std::string& AdminClient::address() const { return channel_->address; }

Access access_to(const Address& address, const Credentials& credentials) {
  return {address, Tokens::load(credentials.token_file).authorization(),
          Tls::load(credentials.tls)};
}

}  // namespace farside::services
