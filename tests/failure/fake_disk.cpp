// A library for LD_PRELOAD that shows what a power cut would leave. Each file that is synced is
// copied to the folder FAKE_DISK, and a sync waits while that folder has a file called `busy`.

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

extern "C" int fdatasync(int fildes) {
  namespace fs = std::filesystem;
  const fs::path disk = std::getenv("FAKE_DISK");
  const fs::path file = fs::read_symlink("/proc/self/fd/" + std::to_string(fildes));
  // SQLite removes its rollback journal with no sync of the file.
  if (!fs::is_regular_file(file) || file.string().ends_with("-journal")) return 0;
  while (fs::exists(disk / "busy")) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  // Opening and closing the file again would drop SQLite's locks on it.
  std::string bytes(fs::file_size(file), '\0');
  if (pread(fildes, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) return -1;
  std::ofstream(disk / "draft") << bytes;
  fs::rename(disk / "draft", disk / file.filename());
  return 0;
}

extern "C" int fsync(int fd) { return fdatasync(fd); }
