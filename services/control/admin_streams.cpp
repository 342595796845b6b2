#include "control/admin_streams.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "common/jobs.hpp"
#include "common/limits.hpp"
#include "common/names.hpp"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

class WatchReactor final : public grpc::ServerWriteReactor<v1::WatchJobsResponse>, public Watcher {
 public:
  WatchReactor(Core& core, Authenticator& authenticator, const grpc::ServerContextBase& context,
               const v1::WatchJobsRequest& request)
      : core_(core), job_(request.job()) {
    if (request.has_since()) since_ = from_timestamp(request.since());
    core_.count_streams(1);
    const absl::StatusOr<Grant> grant = authenticator.check(context);
    core_.with([&](Coordinator& coordinator) {
      embedded_ = coordinator.embedded();
      if (!follow(grant)) return;
      try {
        coordinator.watches().add(*this);
      } catch (const Error& error) {
        return close(to_status(error));
      }
      StartSendInitialMetadata();
      if (since_) replay(coordinator, request.since());
      for (const auto& [name, attempt] : coordinator.jobs()) add(attempt.job());
      if (request.resumable()) *queue_.emplace_back().mutable_time() = present_time();
      most_queued_ += queue_.size();
      if (!queue_.empty()) write_front();
    });
    if (!grant.ok()) return;
    token_watch_.emplace(authenticator, context, [this](const absl::StatusOr<Grant>& now) {
      core_.with([&](Coordinator&) { follow(now); });
    });
  }

  void offer(const v1::Job& job) override {
    if (queue_.size() == most_queued_) {
      return close(absl::ResourceExhaustedError("the watch has fallen too far behind"));
    }
    if (!add(job)) return;
    *queue_.back().mutable_time() = present_time();
    if (queue_.size() == 1) write_front();
  }

  void offer_abandoned(const v1::Job& job) override {
    if (since_ && from_timestamp(job.end_time()) >= *since_) offer(job);
  }

  void close(const absl::Status& status) override {
    if (status_) return;
    status_ = to_grpc(status);
    if (queue_.empty()) Finish(*status_);
  }

  void OnWriteDone(bool ok) override {
    core_.with([&](Coordinator&) {
      queue_.pop_front();
      if (!ok) queue_.clear();
      if (!queue_.empty()) {
        write_front();
      } else if (status_) {
        Finish(*status_);
      }
    });
  }

  void OnCancel() override {
    core_.with([this](Coordinator&) { close(absl::CancelledError()); });
  }

  void OnDone() override {
    token_watch_.reset();
    core_.with([this](Coordinator& coordinator) { coordinator.watches().remove(*this); });
    core_.count_streams(-1);
    delete this;
  }

 private:
  static google::protobuf::Timestamp present_time() {
    return to_timestamp(std::chrono::system_clock::now());
  }

  bool add(const v1::Job& job) {
    if (status_ || (!job_.empty() && job.name() != job_) || !grant_.covers(job.name()))
      return false;
    v1::Job& shown = *queue_.emplace_back().mutable_job() = job;
    if (!grant_.owns_or_administers(job.owner(), embedded_)) hide_ranks_words(shown);
    return true;
  }

  void replay(const Coordinator& coordinator, const google::protobuf::Timestamp& since) {
    v1::JobFilter filter;
    *filter.mutable_since() = since;
    coordinator.archive().visit(filter, std::nullopt, [&](Archive::Place, const Record& record) {
      if (!coordinator.awaits_return_of(record.job())) add(record.job());
      return true;
    });
    std::ranges::reverse(queue_);
  }

  /// Takes what the caller's token may do now. False if that has ended the watch.
  bool follow(const absl::StatusOr<Grant>& grant) {
    absl::Status allowed = grant.status();
    try {
      if (grant.ok())
        job_.empty() ? grant->require(Scope::kRead) : grant->require(Scope::kRead, job_);
    } catch (const Error& error) {
      allowed = to_status(error);
    }
    if (allowed.ok()) {
      grant_ = *grant;
      return true;
    }
    if (!queue_.empty()) queue_.resize(1);
    close(allowed);
    return false;
  }

  /// The call is not finished while `queue_` has an entry, so this outlives the wait.
  void write_front() {
    core_.once_recorded([this, news = &queue_.front()] { StartWrite(news); });
  }

  Core& core_;
  std::string job_;
  std::optional<WallTime> since_;
  Grant grant_;
  bool embedded_ = false;
  /// The front one is being written.
  std::deque<v1::WatchJobsResponse> queue_;
  std::size_t most_queued_ = 1024;
  std::optional<grpc::Status> status_;
  std::optional<TokenWatch> token_watch_;
};

class BackupReactor final : public grpc::ServerWriteReactor<v1::BackUpHistoryResponse> {
 public:
  BackupReactor(const HistoryWriter* writer, Authenticator& authenticator,
                const grpc::ServerContextBase& context) {
    const absl::StatusOr<Grant> grant = authenticator.check(context);
    const absl::Status allowed = grant.ok() ? check(*grant, writer) : grant.status();
    if (!allowed.ok()) {
      Finish(to_grpc(allowed));
      return;
    }
    authenticator.audit(AuditLog::Kind::kAction, context, "backup of the history", allowed);
    // The call cannot be done before this thread has written or finished.
    std::thread([this, writer] {
      try {
        copy_ = writer->history().copy();
      } catch (const Error& error) {
        return Finish({grpc::INTERNAL, plain_text(error.what())});
      }
      OnWriteDone(true);
    }).detach();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::CANCELLED);
    std::string& data = *response_.mutable_data();
    data.resize(kChunkBytes);
    const ssize_t length = read(copy_.get(), data.data(), data.size());
    if (length < 0) return Finish({grpc::INTERNAL, "cannot read the copy of the history"});
    data.resize(length);
    length == 0 ? Finish(grpc::Status::OK) : StartWrite(&response_);
  }

  void OnDone() override { delete this; }

 private:
  static absl::Status check(const Grant& grant, const HistoryWriter* writer) {
    if (!grant.has(Scope::kAdmin) || !grant.jobs.empty()) {
      return absl::PermissionDeniedError(
          concat("the token ", quote(grant.name), " lacks the scope 'admin' for all jobs"));
    }
    if (writer == nullptr) {
      return absl::FailedPreconditionError("the control service has no --state-dir");
    }
    const v1::HistoryHealth health = writer->health();
    if (health.problem().empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        concat("a copy would lack ", health.unwritten_attempts(), " attempts: ", health.problem()));
  }

  Fd copy_;
  v1::BackUpHistoryResponse response_;
};

}  // namespace

grpc::ServerWriteReactor<v1::WatchJobsResponse>* start_watch(Core& core,
                                                             Authenticator& authenticator,
                                                             const grpc::ServerContextBase& context,
                                                             const v1::WatchJobsRequest& request) {
  return new WatchReactor(core, authenticator, context, request);
}

grpc::ServerWriteReactor<v1::BackUpHistoryResponse>* start_backup(
    const HistoryWriter* writer, Authenticator& authenticator,
    const grpc::ServerContextBase& context) {
  return new BackupReactor(writer, authenticator, context);
}

}  // namespace farside::services
