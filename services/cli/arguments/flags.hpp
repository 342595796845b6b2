#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>

#include "base/failure.hpp"
#include "base/settings.hpp"
#include "cli/commands.hpp"
#include "common/names.hpp"

// The flags that subcommands share. CLI11 is slow to compile, so only main.cpp includes this.
namespace farside::services::cli {

/// Flags that each have a variable. They are read after parsing, so that a flag wins, a variable
/// is read as people type it, and an error names whichever of them gave the value.
class Settings {
 public:
  explicit Settings(CLI::App& command) : command_(command) {}

  template <class Target, class Parse>
  void add(const char* flag, const char* type, const char* variable, const std::string& help,
           Target& target, Parse parse) {
    const CLI::Option* option =
        command_.add_option(flag)->description(concat(help, " [", variable, ']'))->type_name(type);
    readers_.emplace_back([=, &target] {
      const bool given = option->count() != 0;
      const auto text = given ? option->as<std::string>() : text_setting(variable);
      try {
        if (text) target = parse(*text);
      } catch (const Error& error) {
        fail(ErrorCode::kInvalidArgument, given ? flag : variable, ": ", error.what());
      }
    });
  }

  /// A flag with no value. Its variable is `on` or `off`.
  void add_switch(const char* flag, const char* variable, const std::string& help, bool& target) {
    command_.add_flag(flag, target, concat(help, " [", variable, ']'));
    readers_.emplace_back([=, &target] {
      target = target || choice_setting(variable, {"off", "on", "0", "1"}) % 2 == 1;
    });
  }

  void read() const {
    for (const auto& reader : readers_) reader();
  }

 private:
  CLI::App& command_;
  std::vector<std::function<void()>> readers_;
};

/// A subcommand: the constructor declares its flags, and `execute` runs it.
class Command {
 public:
  Command(CLI::App& app, const char* name, const char* summary, const char* examples)
      : flags_(*app.add_subcommand(name, summary)), settings_(flags_) {
    flags_.footer(examples);
  }
  virtual ~Command() = default;

  [[nodiscard]] bool chosen() const { return flags_.parsed(); }
  virtual int execute() = 0;
  /// False where the agent warns of unknown ones, once for its host.
  [[nodiscard]] virtual bool checks_variables() const { return true; }

 protected:
  CLI::App& flags_;
  Settings settings_;
};

using Commands = std::vector<std::shared_ptr<Command>>;

void add_serving_commands(CLI::App& app, Commands& commands);
void add_inspecting_commands(CLI::App& app, Commands& commands);
void add_token_commands(CLI::App& app, Commands& commands);
void add_measuring_commands(CLI::App& app, Commands& commands);

inline std::string parse_text(std::string_view text) { return std::string(text); }

inline std::string parse_job_name(std::string_view text) {
  check_name("job", trim(text));
  return std::string(trim(text));
}

inline Address parse_destination(std::string_view text) {
  Address address = Address::parse(text);
  if (address.port == 0) fail(ErrorCode::kInvalidArgument, "the port must be from 1 to 65535");
  return address;
}

/// Runs `parse` for a flag that has no variable, and names the flag in its errors.
template <class Parse>
void add_parsed(CLI::App& command, const char* flag, const char* type, const char* help,
                Parse parse) {
  const auto take = [=](const std::string& text) {
    try {
      parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  command.add_option_function<std::string>(flag, take, help)->type_name(type);
}

/// A date, or a time such as `7d` from now: `direction` is 1 for the future and -1 for the past.
inline WallTime parse_moment(const std::string& text, int direction, TimeZone zone) {
  if (const std::optional<WallTime> date = parse_date(text, zone)) return *date;
  try {
    return std::chrono::system_clock::now() + direction * parse_age(text);
  } catch (const Error& error) {
    fail(ErrorCode::kInvalidArgument, error.message(), ", or a date such as 2027-01-31 14:00");
  }
}

inline auto number_from(int least, int most) {
  return [=](const std::string& text) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < least || number > most) {
      fail(ErrorCode::kInvalidArgument, quote(text), " is not a whole number from ", least, " to ",
           most);
    }
    return number;
  };
}

inline auto duration_from(Duration least) {
  return [=](std::string_view text) {
    const Duration duration = parse_duration(text);
    if (duration < least) {
      fail(ErrorCode::kInvalidArgument, "it must be at least ", format_duration(least));
    }
    return duration;
  };
}

/// Reads one of two words, in any letter case, and says whether it is the second.
inline auto either(const char* first, const char* second) {
  return [=](std::string_view text) {
    const std::string word = absl::AsciiStrToLower(std::string(trim(text)));
    if (word != first && word != second) {
      fail(ErrorCode::kInvalidArgument, quote(text), " is neither ", first, " nor ", second);
    }
    return word == second;
  };
}

inline void add_format_setting(Settings& settings, bool& json) {
  settings.add("-o,--output", "FORMAT", "FARSIDE_OUTPUT", "table (default) or json", json,
               either("table", "json"));
}

/// A flag that only sets a variable of the ranks' library. `parse` checks the value.
template <class Parse>
void add_rank_setting(CLI::App& command, const char* flag, const char* type, const char* variable,
                      const char* help, Parse parse) {
  add_parsed(command, flag, type, concat(help, " [", variable, ']').c_str(),
             [=](const std::string& text) {
               parse(text);
               setenv(variable, text.c_str(), 1);
             });
}

inline void add_encryption_setting(CLI::App& command) {
  add_rank_setting(command, "--encryption", "on|off", "FARSIDE_ENCRYPTION",
                   "off sends the ranks' data in the clear, and allows RDMA (default on)",
                   either("on", "off"));
}

inline void add_metrics_setting(Settings& settings, std::optional<Address>& metrics) {
  settings.add("--metrics", "HOST:PORT", "FARSIDE_METRICS", "Serve /metrics here", metrics,
               Address::parse);
}

inline void add_token_flag(CLI::App& command, std::optional<std::string>& file) {
  command
      .add_option("--token-file", file,
                  "Read tokens from this file [FARSIDE_TOKEN, then FARSIDE_TOKEN_FILE]")
      ->type_name("FILE");
}

inline void add_credentials(CLI::App& command, Settings& settings, Credentials& credentials) {
  add_token_flag(command, credentials.token_file);
  TlsOptions& tls = credentials.tls;
  settings.add("--tls-cert", "FILE", "FARSIDE_TLS_CERT", "Show this certificate", tls.certificate,
               parse_text);
  settings.add("--tls-key", "FILE", "FARSIDE_TLS_KEY", "The certificate's key", tls.key,
               parse_text);
  settings.add("--tls-ca", "FILE", "FARSIDE_TLS_CA", "Trust this authority, and not the token's",
               tls.authority, parse_text);
  settings.add("--tls-server-name", "NAME", "FARSIDE_TLS_SERVER_NAME",
               "The name in the control service's certificate", tls.server_name, parse_text);
}

inline void add_listener_credentials(CLI::App& command, Settings& settings,
                                     Credentials& credentials) {
  add_credentials(command, settings, credentials);
  settings.add("--tls-clients", "MODE", "FARSIDE_TLS_CLIENTS",
               "any (default), or verify for mutual TLS", credentials.tls.verify_clients,
               either("any", "verify"));
}

inline void add_host_settings(CLI::App& command, Settings& settings, HostOptions& options) {
  settings.add("--job", "NAME", "FARSIDE_JOB", "The job's name", options.job, parse_job_name);
  settings.add("--control", "HOST:PORT", "FARSIDE_CONTROL",
               "The control service; without it one is embedded", options.control,
               parse_destination);
  settings.add("--listen", "HOST:PORT", "FARSIDE_LISTEN",
               "Where an embedded control service listens", options.listen, Address::parse);
  settings.add("--gateway", "HOST:PORT", "FARSIDE_GATEWAY",
               "Where its gateway listens (default: a free loopback port)", options.gateway,
               Address::parse);
  settings.add("--peer-port", "PORT", "FARSIDE_PEER_PORT",
               "Where other hosts' agents call this one (default: any free port)",
               options.peer_port, number_from(0, 65535));
  settings.add("--join-timeout", "DURATION", "FARSIDE_JOIN_TIMEOUT",
               "How long ranks wait for each other to join or connect (default 2m)",
               options.join_timeout, parse_duration);
  settings.add("--host-timeout", "DURATION", "FARSIDE_HOST_TIMEOUT",
               "How long a host may be silent before it is lost (default 10s)",
               options.host_timeout, duration_from(std::chrono::seconds(1)));
  settings.add("--why-after", "DURATION", "FARSIDE_WHY_AFTER",
               "Say why once every rank has waited this long (default 1m)", options.why_after,
               duration_from(std::chrono::milliseconds(100)));
  settings.add("--trace", "FILE", "FARSIDE_TRACE_FILE",
               "Record the whole job for Perfetto, in this file of rank 0's host",
               options.recording.trace_file, parse_text);
  settings.add_switch("--report", "FARSIDE_REPORT",
                      "At the end, print each rank's time by cause and who talked to whom",
                      options.recording.reports);
  add_metrics_setting(settings, options.metrics);
  add_listener_credentials(command, settings, options.credentials);
}

}  // namespace farside::services::cli
