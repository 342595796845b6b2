#include "progress/dispatcher.hpp"

#include "protocol/records.hpp"

namespace farside {

// gcc takes the model from the definition, in the file that has it.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint32_t detail::restrictions = 0;

void Dispatcher::set(int index, std::string name, Function function) {
  if (functions_.size() <= static_cast<std::size_t>(index)) {
    functions_.resize(index + 1);
    names_.resize(index + 1);
  }
  functions_[index] = std::move(function);
  if (!name.empty()) log_.name(index, name);
  names_[index] = std::move(name);
  if (index < kRawHandlers) raw_is_set_[index] = true;
}

std::string Dispatcher::describe(int index) const {
  if (!has(index) || names_[index].empty()) return concat("handler ", index);
  return concat("handler '", printable(names_[index]), "'");
}

void Dispatcher::fail_unknown() {
  throw ProtocolError(
      local_error(ErrorCode::kUnknownHandler, "this rank has registered no such handler"));
}

void Dispatcher::fail_still_locked() {
  fail(ErrorCode::kMisuse, "it returned while it held a HandlerLock");
}

void Dispatcher::fail_reply(const Token& token) {
  switch (token.state_) {
    case Token::State::kAnswered:
      fail(ErrorCode::kMisuse, "a second reply to rank ", token.source(),
           "'s request; a request gets at most one");
    case Token::State::kReply:
      fail(ErrorCode::kMisuse, "a reply to rank ", token.source(),
           "'s reply; only a request's handler may reply");
    case Token::State::kRequest: break;
  }
  fail(ErrorCode::kMisuse, (detail::restrictions & kInHandler) != 0
                               ? "a reply while this thread holds a HandlerLock; unlock it first"
                               : "a reply from another thread than the handler's");
}

void Dispatcher::on_exception(const Token& token) const {
  const std::string subject =
      concat(describe(token.handler_), " failed on a message from rank ", token.source());
  try {
    throw;
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    if (own != nullptr && own->code() == ErrorCode::kRankLost) return on_loss(token, *own);
    throw HandlerFailure{concat(subject, ": ", without_signature(error.what())),
                         dynamic_cast<const ProtocolError*>(&error) != nullptr};
  } catch (...) {
    throw HandlerFailure{subject + ": it threw something that is no std::exception"};
  }
}

}  // namespace farside
