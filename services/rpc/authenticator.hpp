#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "auth/audit_log.hpp"
#include "auth/tokens.hpp"

namespace farside::services {

inline grpc::Status to_grpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

/// OK if `grant` has `scope` for `job`, and else the status with which to end the call.
absl::Status permission(const absl::StatusOr<Grant>& grant, Scope scope, const std::string& job);

/// Checks the token of each call. Thread-safe.
class Authenticator {
 public:
  /// The server whose calls it checks.
  class Observer {
   public:
    virtual void on_accepted(const grpc::ServerContextBase& context) = 0;
    /// A call is about to get its status, whatever that is.
    virtual void on_answered(const grpc::ServerContextBase& context) = 0;
    virtual void on_replaced() = 0;

   protected:
    ~Observer() = default;
  };

  explicit Authenticator(
      Tokens tokens, AuditLog::Log log = [](const std::string&) {})
      : tokens_(std::move(tokens)), audit_(std::move(log)) {}

  AuditLog& audit() { return audit_; }
  /// Puts `what` in the audit log, with the call's token and address.
  void audit(AuditLog::Kind kind, const grpc::ServerContextBase& context, const std::string& what,
             const absl::Status& result);
  /// The same for a caller that has shown `authorization`.
  void audit(AuditLog::Kind kind, std::string_view authorization, const Address& peer,
             const std::string& what, const absl::Status& result);

  /// Comes before any call that takes a context, and before `replace`.
  void observe(Observer& observer) { observer_ = &observer; }

  /// What the caller may do, or the status with which to end the call.
  absl::StatusOr<Grant> check(const grpc::ServerContextBase& context);

  /// The same for a value of the `authorization` header.
  absl::StatusOr<Grant> check(std::string_view authorization);

  /// Returns once every `TokenWatch` has been told.
  void replace(Tokens tokens);

  Tokens tokens();

  /// For a token that has shown to be wrong in its handshake, or that lacks a right.
  void count_denial() { ++denied_; }

  void note_answer(const grpc::ServerContextBase& context) { observer_->on_answered(context); }

  [[nodiscard]] std::uint64_t denied() const { return denied_; }

 private:
  friend class TokenWatch;

  /// Counts nothing.
  absl::StatusOr<Grant> find(std::string_view authorization);

  Observer* observer_ = nullptr;
  std::shared_mutex mutex_;
  Tokens tokens_;
  AuditLog audit_;
  /// Held while a watch is told. Taken before `mutex_`.
  std::mutex watches_mutex_;
  std::list<std::function<void()>> watches_;
  std::atomic<std::uint64_t> denied_{0};
};

/// Lets a call that stays open end when its token is removed or narrowed.
class TokenWatch {
 public:
  /// Gets what the call's token may do now, or the status with which to end the call.
  using Review = std::function<void(const absl::StatusOr<Grant>&)>;

  /// Calls `review` once before it returns, and then on the thread of each
  /// `Authenticator::replace`. Neither make nor destroy a watch inside `review`, or under a lock
  /// that `review` takes.
  TokenWatch(Authenticator& authenticator, const grpc::ServerContextBase& context, Review review);
  TokenWatch(const TokenWatch&) = delete;
  TokenWatch& operator=(const TokenWatch&) = delete;
  /// Waits for a `review` that is running.
  ~TokenWatch();

 private:
  Authenticator& authenticator_;
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace farside::services
