#include <fcntl.h>
#include <grpc/support/log.h>
#include <unistd.h>

#include <cstdio>

#include "cli/arguments/flags.hpp"
#include "common/variables.hpp"

namespace farside::services::cli {
namespace {

/// A closed standard descriptor would be given to the next file that is opened.
void fill_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Farside: one-sided communication for parallel jobs", "farside");
  app.set_version_flag("--version", "farside " FARSIDE_VERSION);
  app.require_subcommand(0, 1);
  Commands commands;
  add_serving_commands(app, commands);
  add_inspecting_commands(app, commands);
  add_token_commands(app, commands);
  add_measuring_commands(app, commands);
  app.footer("Example:\n  farside run -n 4 -- ./app");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  for (const auto& command : commands) {
    if (!command->chosen()) continue;
    if (command->checks_variables()) {
      for (const std::string& warning : warn_of_unknown_variables(environ)) {
        std::fprintf(stderr, "farside: %s\n", warning.c_str());
      }
    }
    return command->execute();
  }
  std::fputs(app.help().c_str(), stderr);
  return kExitUsage;
}

}  // namespace
}  // namespace farside::services::cli

int main(int argc, char** argv) {
  using namespace farside;
  using namespace farside::services;
  cli::fill_standard_descriptors();
  // Failures reach the user as status codes. gRPC's own log would repeat them at length.
  if (!text_setting("GRPC_VERBOSITY")) gpr_set_log_function([](gpr_log_func_args*) {});
  int code = kExitFailed;
  try {
    code = cli::dispatch(argc, argv);
  } catch (const Error& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
    if (error.code() == ErrorCode::kInvalidArgument) code = kExitUsage;
    if (error.code() == ErrorCode::kUnreachable) code = kExitUnreachable;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
  }
  // gRPC's threads are still running, and must not meet destroyed statics.
  if (std::fflush(nullptr) != 0 || std::ferror(stdout) != 0) {
    std::fputs("farside: cannot write the output\n", stderr);
    if (code == 0) code = kExitFailed;
  }
  _exit(code);
}
