// The arguments of the commands that make a token, or something of one.

#include "auth/tokens.hpp"

#include "auth/token_authority.hpp"
#include "cli/arguments/flags.hpp"

namespace farside::services::cli {
namespace {

class Token final : public Command {
 public:
  explicit Token(CLI::App& app)
      : Command(
            app, "token", "Make a token, and print its line for a token file",
            "Example, which adds the line and prints only the token:\n"
            "  farside token chem --jobs 'chem-*' --max-ranks 512 --expires 90d --add-to tokens") {
    flags_.add_option("name", name_, "Its jobs' owner")->required();
    flags_
        .add_option("--scopes", scopes_,
                    "Of read, write, join, admin and metrics (default join,read)")
        ->type_name("SCOPE,...");
    const auto add = [this](const char* flag, const char* type, const char* help, auto format) {
      add_parsed(flags_, flag, type, help, [=, this](const std::string& text) {
        attributes_.emplace_back(std::string(flag).substr(2), format(text));
      });
    };
    const auto quota = [](const std::string& text) {
      return concat(number_from(0, INT_MAX)(text));
    };
    add("--jobs", "PATTERN,...", "The names of the jobs that it is for (default: all)", parse_text);
    add("--max-jobs", "N", "Its live jobs at once", quota);
    add("--max-ranks", "N", "The ranks of those together", quota);
    add("--expires", "TIME", "A date in UTC, or a time from now such as 90d",
        [](const std::string& text) {
          const WallTime time = parse_moment(text, 1, TimeZone::kUtc);
          if (time <= std::chrono::system_clock::now()) {
            fail(ErrorCode::kInvalidArgument, quote(text), " has passed");
          }
          return format_date(time, TimeZone::kUtc);
        });
    flags_.add_option("--add-to", file_, "Append the line to this token file")->type_name("FILE");
  }

  int execute() override {
    attributes_.insert(attributes_.begin(), {{"name", name_}, {"scopes", scopes_}});
    return make_token(attributes_, file_);
  }

 private:
  std::string name_;
  std::string scopes_ = "join,read";
  std::vector<std::pair<std::string, std::string>> attributes_;
  std::optional<std::string> file_;
};

class Authority final : public Command {
 public:
  explicit Authority(CLI::App& app)
      : Command(
            app, "authority", "Print the certificate authority that your token stands for",
            "Example:\n"
            "  grpcurl -cacert <(farside authority) -authority \"$(farside authority --name)\" \\\n"
            "    -H \"authorization: Bearer $FARSIDE_TOKEN\" node0:7400 list") {
    flags_.add_flag("--name", name_, "Print the server name that goes with it instead");
    add_token_flag(flags_, token_file_);
  }

  int execute() override {
    const TokenAuthority authority(Tokens::load(token_file_).secrets().front());
    std::fputs((name_ ? authority.server_name() + '\n' : authority.certificate()).c_str(), stdout);
    return 0;
  }

 private:
  bool name_ = false;
  std::optional<std::string> token_file_;
};

}  // namespace

void add_token_commands(CLI::App& app, Commands& commands) {
  commands.push_back(std::make_shared<Token>(app));
  commands.push_back(std::make_shared<Authority>(app));
}

}  // namespace farside::services::cli
