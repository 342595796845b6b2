#include "cli/output_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::cli {
namespace {

// A file with no name would need none of this, but NFS cannot make one.
std::atomic<const char*> open_draft = nullptr;

void remove_draft_and_die(int number) {
  if (const char* draft = open_draft) unlink(draft);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : action_("write " + services::quote(path)) {
  if (path == "-") return;
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists || S_ISREG(old.st_mode)) {
    path_ = std::filesystem::weakly_canonical(path);
    draft_ = concat(path_, ".partial-", getpid());
  }
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(number, remove_draft_and_die) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  open_draft = draft_.c_str();
  file_ = std::fopen((draft_.empty() ? path : draft_).c_str(), "we");
  if (file_ == nullptr) {
    open_draft = nullptr;
    fail_errno(action_);
  }
  if (exists && !draft_.empty()) fchmod(fileno(file_), old.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (file_ != stdout) std::fclose(file_);
  if (!draft_.empty()) std::remove(draft_.c_str());
  open_draft = nullptr;
}

void OutputFile::write(std::string_view data) const {
  if (std::fwrite(data.data(), 1, data.size(), file_) != data.size()) fail_errno(action_);
}

void OutputFile::commit() const {
  if (std::fflush(file_) != 0 ||
      (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0)) {
    fail_errno(action_);
  }
}

}  // namespace farside::cli
