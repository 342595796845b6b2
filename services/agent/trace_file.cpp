#include "agent/trace_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/trace_format.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

/// Returns 0 or an errno.
int write_at(const Fd& file, std::string_view text, off_t offset) {
  while (!text.empty()) {
    const ssize_t written = pwrite(file.get(), text.data(), text.size(), offset);
    if (written < 0) return errno;
    text.remove_prefix(written);
    offset += written;
  }
  return 0;
}

}  // namespace

TraceFile::TraceFile(const std::string& path)
    : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666)) {
  struct stat kind {};
  if (!file_ || fstat(file_.get(), &kind) != 0) fail_errno("write the trace " + quote(path));
  if (!S_ISREG(kind.st_mode)) {
    fail(ErrorCode::kInvalidArgument, "the trace needs a regular file, and ", quote(path),
         " is none");
  }
  thread_ = std::thread([this] {
    // A write past `ulimit -f` then fails.
    sigset_t too_large;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, nullptr);
    loop_.run_until([this] { return stopped_; });
  });
  if (kind.st_size == 0) add({}, [](int /*problem*/) {});
}

TraceFile::~TraceFile() {
  loop_.post([this] { stopped_ = true; });
  thread_.join();
}

void TraceFile::add(std::string events, std::function<void(int)> done) {
  loop_.post([this, events = std::move(events), done = std::move(done)]() mutable {
    if (problem_ == 0) write(std::move(events));
    done(problem_);
  });
}

void TraceFile::write(std::string events) {
  if (end_ == 0) {
    if (ftruncate(file_.get(), 0) != 0) problem_ = errno;
    events.insert(0, TraceFormat::kHead);
  }
  const auto length = static_cast<off_t>(events.size());
  if (problem_ == 0) problem_ = write_at(file_, events.append(TraceFormat::kTail), end_);
  if (problem_ == 0) {
    end_ += length;
  } else if (end_ != 0 && ftruncate(file_.get(), end_) == 0) {
    write_at(file_, TraceFormat::kTail, end_);
  }
}

}  // namespace farside::services
