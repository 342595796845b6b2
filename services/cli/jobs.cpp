// farside jobs and abort.
#include <set>

#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

struct FoundJob {
  AdminClient service;
  v1::Job job;
};

std::vector<FoundJob> find_jobs(const AdminOptions& options, const v1::ListJobsRequest& request,
                                int most) {
  std::vector<AdminClient> clients = AdminClient::all(options);
  for (AdminClient& client : AdminClient::in_slurm(options)) clients.push_back(std::move(client));
  std::vector<FoundJob> found;
  // On its first node a Slurm step's service is found in both ways.
  std::set<std::pair<std::string, std::string>> listed;
  for (const AdminClient& client : clients) {
    try {
      for (v1::Job& job : client.jobs(request, most - static_cast<int>(found.size()))) {
        if (listed.emplace(job.name(), job.start_time().SerializeAsString()).second) {
          found.push_back({client, std::move(job)});
        }
      }
    } catch (const Error& error) {
      // An embedded service may have ended with its job just now.
      if (options.control || error.code() != ErrorCode::kUnreachable) throw;
    }
  }
  return found;
}

std::vector<std::string> job_row(const v1::Job& job) {
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  const std::optional<int> code = exit_code_of(job);
  return {
      job.name(),
      concat(job.attempt()),
      state_name(job.state()),
      job.joined() == job.size() ? concat(job.size()) : concat(job.joined(), '/', job.size()),
      concat(job.hosts()),
      time_run(job),
      format_date(from_timestamp(job.start_time()), TimeZone::kLocal),
      or_dash(job.owner()),
      or_dash(job.origin().user()),
      code ? concat(*code) : "-",
      job.has_outcome() || job.losses().lost() == 0
          ? job.outcome().message()
          : concat("hosts lost: ", job.losses().lost(), ", replaced: ", job.losses().rejoined())};
}

}  // namespace

int list_jobs(const AdminOptions& options, const v1::ListJobsRequest& request, int most) {
  v1::ListJobsResponse all;
  for (FoundJob& found : find_jobs(options, request, most)) *all.add_jobs() = std::move(found.job);
  if (options.json) {
    print_line(to_json(all));
    return 0;
  }
  Table rows{{"NAME", "ATTEMPT", "STATE", "RANKS", "HOSTS", "TIME", "STARTED", "OWNER", "USER",
              "CODE", "OUTCOME"}};
  for (const v1::Job& job : all.jobs()) rows.push_back(job_row(job));
  print_table(rows);
  return 0;
}

int abort_jobs(const AdminOptions& options, const AbortOptions& which) {
  const auto abort_one = [&](const AdminClient& service, const std::string& name,
                             std::uint64_t attempt) {
    v1::AbortJobRequest request;
    request.set_job(name);
    request.set_attempt(attempt);
    request.set_reason(plain_text(which.reason));
    const v1::AbortJobResponse response = service.abort(request);
    print_line(options.json ? to_json(response) : plain_text(response.job().outcome().message()));
  };
  int code = 0;
  const auto despite_refusal = [&](const std::function<void()>& attempt) {
    try {
      attempt();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kUnreachable) throw;
      print_notice(error.what());
      code = kExitFailed;
    }
  };
  for (const std::string& name : which.names) {
    AdminOptions named = options;
    named.job = name;
    despite_refusal([&] { abort_one(AdminClient::for_job(named), name, options.attempt); });
  }
  if (!which.filter) return code;
  v1::ListJobsRequest request;
  *request.mutable_filter() = *which.filter;
  std::vector<FoundJob> chosen = find_jobs(options, request, INT_MAX);
  std::erase_if(chosen, [](const FoundJob& found) { return has_ended(found.job); });
  if (chosen.empty()) fail(ErrorCode::kSystem, "no live job matches");
  for (const FoundJob& found : chosen) {
    despite_refusal([&] { abort_one(found.service, found.job.name(), found.job.attempt()); });
  }
  return code;
}

}  // namespace farside::services::cli
