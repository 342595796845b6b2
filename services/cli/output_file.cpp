#include "cli/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

/// The absolute path of the file that `open` would write or create.
std::filesystem::path behind_links(const std::string& given) {
  std::filesystem::path path = std::filesystem::absolute(given);
  while (std::filesystem::is_symlink(path)) {
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : action_("write " + quote(path)) {
  // `write` then fails with EFBIG, and the error names the limit.
  std::signal(SIGXFSZ, SIG_IGN);
  if (path == "-") return;
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A loop of links ends here too, with ELOOP.
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT || path.empty()) {
    fail_errno(action_);
  }
  // /dev/stdout can be a regular file that has no name.
  const bool in_place = exists && (!S_ISREG(old.st_mode) || old.st_nlink == 0);
  if (!in_place) target_ = behind_links(path);
  const int fd = in_place ? open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC) : open_draft();
  if (fd >= 0) opened_.reset(fdopen(fd, "w"));
  if (!opened_) fail_errno(action_);
  file_ = opened_.get();
  if (in_place || !exists) return;
  // Only root may give a file away, and some file systems have neither owners nor modes.
  std::ignore = fchown(fd, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
  fchmod(fd, old.st_mode & ACCESSPERMS);
}

int OutputFile::open_draft() {
  draft_name_.emplace(target_.parent_path());
  // Not even a power cut leaves a file that has no name, but NFS cannot make one.
  const int fd = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  if (fd >= 0 || errno != EOPNOTSUPP) return fd;
  draft_is_nameless_ = false;
  return open(draft_name_->path(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
}

void OutputFile::write(std::string_view data) const {
  if (std::fwrite(data.data(), 1, data.size(), file_) != data.size()) fail_errno(action_);
}

void OutputFile::commit() const {
  if (std::fflush(file_) != 0) fail_errno(action_);
  if (draft_name_) replace_target();
}

void OutputFile::replace_target() const {
  // Or the new name could reach the disk before the data. NFS reports a full disk only here.
  if (fsync(fileno(file_)) != 0) fail_errno(action_);
  // `linkat` cannot replace a file.
  if (draft_is_nameless_ && linkat(AT_FDCWD, concat("/proc/self/fd/", fileno(file_)).c_str(),
                                   AT_FDCWD, draft_name_->path(), AT_SYMLINK_FOLLOW) != 0) {
    fail_errno(action_);
  }
  if (std::rename(draft_name_->path(), target_.c_str()) != 0) fail_errno(action_);
  // A folder that may be written but not read cannot be synced. A power cut can then bring the old
  // file back, whole.
  const Fd folder(open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && fsync(folder.get()) != 0 && errno != EINVAL) fail_errno(action_);
}

}  // namespace farside::services::cli
