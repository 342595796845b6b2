#pragma once

#include <gtest/gtest.h>

#include <farside/error.hpp>
#include <functional>
#include <string>

namespace farside {

/// Whether `call` throws an `Error` with the code, and with the text in its message.
inline testing::AssertionResult refused(const std::function<void()>& call, ErrorCode code,
                                        const std::string& text) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == code && error.message().find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace farside
