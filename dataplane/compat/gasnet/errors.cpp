#include <algorithm>
#include <array>

#include "compat/gasnet/ex/negotiated.hpp"
#include "compat/gasnet/leaving.hpp"
#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

struct Words {
  int code;
  const char* name;
  const char* description;
};

Words words_for(int code) {
  static constexpr auto kKnown = std::to_array<Words>({
      {GASNET_OK, "GASNET_OK", "no error"},
      {GASNET_ERR_NOT_INIT, "GASNET_ERR_NOT_INIT",
       "the client is not initialised or attached yet, or is so already"},
      {GASNET_ERR_RESOURCE, "GASNET_ERR_RESOURCE", "memory, the network or the job's start failed"},
      {GASNET_ERR_BAD_ARG, "GASNET_ERR_BAD_ARG", "an argument, or the call itself, is not allowed"},
      {GASNET_ERR_NOT_READY, "GASNET_ERR_NOT_READY", "the operation is not complete yet"},
      {GASNET_ERR_BARRIER_MISMATCH, "GASNET_ERR_BARRIER_MISMATCH",
       "a barrier's ids or flags differ"},
  });
  const auto* found = std::find_if(kKnown.begin(), kKnown.end(),
                                   [code](const Words& words) { return words.code == code; });
  return found == kKnown.end() ? Words{code, "*unknown*", "not a GASNet error code"} : *found;
}

void report_or_follow(const char* call, Status failure, bool prints) {
  Error error = failure.take_error();
  if (error.code() == ErrorCode::kJobFailed) follow_ended_job();
  if (error.code() == ErrorCode::kMisuse && has_prepared_message()) {
    error = core::error_of(error.code(), "called between a Prepare call and its Commit or Cancel");
  }
  if (prints) core::report(call, error);
}

}  // namespace

void fail_out_of_turn(const char* when) {
  throw_error(ErrorCode::kStaleHandle,
              state.job == nullptr ? "called before gasnet_init or gex_Client_Init" : when);
}

void fail_node(gasnet_node_t node) {
  const int nodes = attached_job().size();
  throw_error(ErrorCode::kOutOfRange, "there is no node ", node, "; the job's are 0 to ",
              nodes - 1);
}

void fail_place(const core::Region& part, const void* address, std::size_t bytes) {
  if (part.segment == 0) {
    throw_error(ErrorCode::kOutOfRange, "node ", part.rank,
                "'s endpoint has no segment that is attached, or bound and published to this node");
  }
  throw_error(ErrorCode::kOutOfRange, bytes, " bytes at ", address, " are outside node ", part.rank,
              "'s segment of ", part.bytes, " bytes at ", reinterpret_cast<void*>(part.address));
}

int code_for(const char* call, Status failure) {
  report_or_follow(call, failure, state.verbose_errors);
  switch (failure.code()) {
    case ErrorCode::kStaleHandle: return GASNET_ERR_NOT_INIT;
    case ErrorCode::kAlreadyExists:
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kMisuse:
    case ErrorCode::kOutOfRange:
    case ErrorCode::kTooLarge: return GASNET_ERR_BAD_ARG;
    default: return GASNET_ERR_RESOURCE;
  }
}

void die(const char* call, Status failure) {
  report_or_follow(call, failure, true);
  std::abort();
}

}  // namespace farside::gasnet

int gex_System_GetVerboseErrors() { return farside::gasnet::state.verbose_errors ? 1 : 0; }
void gex_System_SetVerboseErrors(int enable) {
  farside::gasnet::state.verbose_errors = enable != 0;
}

// The specification returns these as char*, and forbids changing them.
char* gasnet_ErrorName(int errval) {
  return const_cast<char*>(farside::gasnet::words_for(errval).name);
}

char* gasnet_ErrorDesc(int errval) {
  return const_cast<char*>(farside::gasnet::words_for(errval).description);
}
