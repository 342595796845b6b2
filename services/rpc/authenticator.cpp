#include "rpc/authenticator.hpp"

#include <mutex>

#include "base/text.hpp"
#include "common/names.hpp"
#include "rpc/probation.hpp"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

std::string_view authorization_of(const grpc::ServerContextBase& context) {
  const auto shown = context.client_metadata().find(kAuthorizationKey);
  if (shown == context.client_metadata().end()) return {};
  return {shown->second.data(), shown->second.size()};
}

}  // namespace

absl::Status permission(const absl::StatusOr<Grant>& grant, Scope scope, const std::string& job) {
  try {
    if (grant.ok()) grant->require(scope, job);
    return grant.status();
  } catch (const Error& error) {
    return to_status(error);
  }
}

absl::StatusOr<Grant> Authenticator::find(std::string_view authorization) {
  const std::shared_lock lock(mutex_);
  if (auto grant = tokens_.find(authorization)) {
    if (!grant->expiry || *grant->expiry > std::chrono::system_clock::now())
      return std::move(*grant);
    return absl::UnauthenticatedError(concat("the token ", quote(grant->name), " expired at ",
                                             format_date(*grant->expiry, TimeZone::kUtc)));
  }
  return absl::UnauthenticatedError(
      authorization.empty()
          ? "the call has no token; send the header 'authorization: Bearer TOKEN'"
          : "the token is wrong; give the service's own in FARSIDE_TOKEN or --token-file");
}

absl::StatusOr<Grant> Authenticator::check(std::string_view authorization) {
  absl::StatusOr<Grant> grant = find(authorization);
  if (!grant.ok()) ++denied_;
  return grant;
}

absl::StatusOr<Grant> Authenticator::check(const grpc::ServerContextBase& context) {
  absl::StatusOr<Grant> grant = check(authorization_of(context));
  if (grant.ok()) observer_->on_accepted(context);
  return grant;
}

void Authenticator::audit(AuditLog::Kind kind, const grpc::ServerContextBase& context,
                          const std::string& what, const absl::Status& result) {
  audit(kind, authorization_of(context), address_of_peer(context.peer()), what, result);
}

void Authenticator::audit(AuditLog::Kind kind, std::string_view authorization, const Address& peer,
                          const std::string& what, const absl::Status& result) {
  std::shared_lock lock(mutex_);
  const std::optional<Grant> grant = tokens_.find(authorization);
  lock.unlock();
  audit_.add({kind, what, grant ? grant->name : "", peer, result}, Clock::now());
}

void Authenticator::replace(Tokens tokens) {
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& change : tokens.changes_since(tokens_)) audit_.add(change);
    std::swap(tokens_, tokens);
  }
  observer_->on_replaced();
  const std::lock_guard lock(watches_mutex_);
  for (const auto& tell : watches_) tell();
}

TokenWatch::TokenWatch(Authenticator& authenticator, const grpc::ServerContextBase& context,
                       Review review)
    : authenticator_(authenticator) {
  auto tell = [&authenticator, shown = std::string(authorization_of(context)),
               review = std::move(review)] {
    const absl::StatusOr<Grant> grant = authenticator.find(shown);
    review(grant.ok() ? grant
                      : absl::UnauthenticatedError(
                            "the token has been removed from the service's token file, or has "
                            "expired"));
  };
  const std::lock_guard lock(authenticator_.watches_mutex_);
  // The tokens may have been replaced since the call was checked.
  tell();
  place_ = authenticator_.watches_.insert(authenticator_.watches_.end(), std::move(tell));
}

TokenWatch::~TokenWatch() {
  const std::lock_guard lock(authenticator_.watches_mutex_);
  authenticator_.watches_.erase(place_);
}

Tokens Authenticator::tokens() {
  const std::shared_lock lock(mutex_);
  return tokens_;
}

}  // namespace farside::services
