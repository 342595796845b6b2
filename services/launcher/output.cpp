#include "launcher/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "base/failure.hpp"

namespace farside::services {
namespace {

constexpr std::size_t kReadBytes = 64 * 1024;
/// The most that an unprivileged process can make a pipe hold.
constexpr std::size_t kPipeBytes = 1024 * 1024;

struct Ends {
  Fd reader;
  Fd writer;
};

/// Empty where the system has no terminal to spare.
Ends open_terminal_like(int model) {
  Fd reader(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!reader || unlockpt(reader.get()) != 0) return {};
  Fd writer(ioctl(reader.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!writer || tcgetattr(writer.get(), &mode) != 0) return {};
  cfmakeraw(&mode);
  tcsetattr(writer.get(), TCSANOW, &mode);
  if (winsize size{}; ioctl(model, TIOCGWINSZ, &size) == 0) ioctl(writer.get(), TIOCSWINSZ, &size);
  return {std::move(reader), std::move(writer)};
}

Ends open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("create a pipe for a rank's output");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Output::Output(int destination)
    : destination_(destination),
      terminal_(isatty(destination) == 1),
      buffer_(kReadBytes, '\0'),
      thread_([this] { loop_.run_until([this] { return stopped_; }); }) {}

Fd Output::open_source(std::string tag, bool interactive) {
  Ends ends = interactive && terminal_ ? open_terminal_like(destination_) : Ends{};
  if (!ends.reader) ends = open_pipe();
  fcntl(ends.reader.get(), F_SETFL, O_NONBLOCK);
  loop_.post([this, reader = std::make_shared<Fd>(std::move(ends.reader)), tag = std::move(tag)] {
    Source& source = sources_.emplace_back();
    source.fd = std::move(*reader);
    source.text.tag = tag;
    source.watch.emplace(loop_, source.fd.get(), [this, &source] { pump(source); });
  });
  return std::move(ends.writer);
}

void Output::say(std::string line) {
  loop_.post([this, line = std::move(line)] {
    pump_all();
    write(merger_.add(own_lines_, line + '\n', Clock::now()));
    await_deadline();
  });
}

int Output::finish() {
  if (thread_.joinable()) {
    loop_.post([this] {
      pump_all();
      for (Source& source : sources_) write(merger_.flush(source.text));
      write(merger_.expire(Clock::now() + LineMerger::kBreakAfter));
      stopped_ = true;
    });
    thread_.join();
  }
  return problem_;
}

std::size_t Output::pump(Source& source) {
  if (!source.fd) return 0;
  // Once the destination has failed the source is closed, and its writer gets SIGPIPE in turn.
  const ssize_t length = problem_ != 0 ? 0 : read(source.fd.get(), buffer_.data(), buffer_.size());
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (length <= 0) {
    write(merger_.flush(source.text));
    source.watch.reset();
    source.fd = Fd();
    await_deadline();
    return 0;
  }
  write(merger_.add(source.text, std::string_view(buffer_).substr(0, length), Clock::now()));
  await_deadline();
  return length;
}

void Output::pump_all() {
  for (Source& source : sources_) {
    for (std::size_t total = 0; total < kPipeBytes;) {
      const std::size_t length = pump(source);
      if (length == 0) break;
      total += length;
    }
  }
}

void Output::await_deadline() {
  const TimePoint deadline = merger_.deadline();
  if (deadline == kNever) return merger_timer_.cancel();
  merger_timer_.start(deadline - Clock::now(), [this] {
    // While a slow reader held up `write`, the end of a line may have come.
    const TimePoint now = Clock::now();
    pump_all();
    write(merger_.expire(now));
    await_deadline();
  });
}

void Output::write(std::string_view text) {
  while (!text.empty() && problem_ == 0) {
    if (const ssize_t written = ::write(destination_, text.data(), text.size()); written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd entry{.fd = destination_, .events = POLLOUT};
      poll(&entry, 1, -1);
    } else if (errno != EINTR) {
      problem_ = errno;
    }
  }
}

}  // namespace farside::services
