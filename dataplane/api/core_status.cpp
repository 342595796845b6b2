// The library's side of core/status.hpp and core/report.hpp.

#include <cstdio>
#include <farside/core/report.hpp>
#include <farside/core/status.hpp>
#include <memory>
#include <utility>

#include "base/failure.hpp"
#include "base/process.hpp"

namespace farside {
namespace {

constinit thread_local ErrorCode last_code{};

std::exception_ptr& last_failure() noexcept {
  alignas(std::exception_ptr) static constinit thread_local std::byte
      storage[sizeof(std::exception_ptr)]{};
  static constinit thread_local std::exception_ptr* made = nullptr;
  // Never destroyed, since exit handlers make calls after a thread's objects have been.
  if (made == nullptr) made = new (storage) std::exception_ptr;
  return *made;
}

}  // namespace

core::Status core::Status::of_current_exception() noexcept {
  last_failure() = std::current_exception();
  Status status;
  try {
    throw;
  } catch (const std::exception& error) {
    status.code_ = static_cast<std::uint8_t>(last_code = code_of(error));
  }
  return status;
}

void core::Status::rethrow(ErrorCode code) {
  if (last_failure() && last_code == code)
    std::rethrow_exception(std::exchange(last_failure(), nullptr));
  fail(code, "a call has failed, and its error has been taken or replaced, or is another thread's");
}

Error core::Status::take_error(ErrorCode code) {
  try {
    rethrow(code);
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {code, Error::kNoRank, error.what()};
  }
}

Error core::make_error(ErrorCode code, const std::string& message) {
  return local_error(code, message);
}

void core::report(const char* call, const Error& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "farside: %s: %s\n", call, error.what());
}

void core::quit(int code) { flush_and_quit(code); }

}  // namespace farside
