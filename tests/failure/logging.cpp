// A standard error that nobody reads.

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "daemon/log_writer.hpp"
#include "scene.hpp"

namespace farside::test {
namespace {

class FullPipe : public WithService {
 protected:
  void SetUp() override {
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    reader = Fd(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    while (write(reader.get(), "\n", 1) == 1) continue;
  }

  [[nodiscard]] Command logging_there(const Command& command) const {
    return shell("exec \"$@\" 2>\"$0\"") + Command{path} + command;
  }

  /// Reads on until it has found `text`.
  bool yields(const std::string& text) {
    return eventually([&] {
      std::array<char, 65536> block{};
      for (ssize_t count = 0; (count = read(reader.get(), block.data(), block.size())) > 0;) {
        log.append(block.data(), count);
      }
      return log.find(text) != std::string::npos;
    });
  }

  std::string path = folder.file("log");
  Fd reader;
  std::string log;
};

TEST_F(FullPipe, HoldsUpNeitherTheServicesNorTheirEnd) {
  const FreePort gateway_port;
  Process service(logging_there(cli({"control", "--listen", port.address()})));
  Process gateway(logging_there(admin({"gateway", "--listen", gateway_port.address()})));
  Process job(job_named("a") + puppet("join ready idle"));
  ASSERT_TRUE(job.prints("ready"));
  once(cli({"ls", "a", "--gateway", gateway_port.address()}), exits(0));
  EXPECT_THAT(run(job_named("b") + puppet("join finish")), exits(0));
  for (const Process* each : {&gateway, &service}) each->signal(SIGTERM);
  for (Process* each : {&gateway, &service}) EXPECT_THAT(each->wait(), exits(0));
}

TEST_F(FullPipe, GetsTheLinesThatFitAndThenHowManyDidNot) {
  const Fd output(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  const services::LogWriter writer(output.get());
  const std::string line = std::string(1023, 'x') + '\n';
  const std::size_t room = services::LogWriter::kMaxWaitingBytes / line.size();
  for (std::size_t count = 0; count < room + 7; ++count) writer.write(line);
  EXPECT_EQ(writer.dropped(), 7U);
  ASSERT_TRUE(yields("farside: 7 lines of this log were dropped"));
  EXPECT_EQ(occurrences(log, line), room);
  writer.write("later\n");
  EXPECT_TRUE(yields("later\n"));
}

}  // namespace
}  // namespace farside::test
