// A checkpoint in a file. All ranks write their blocks to a new file beside it, which the first
// then renames.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "api/entry.hpp"
#include "base/failure.hpp"
#include "base/mapping.hpp"
#include "base/random.hpp"
#include "checkpoint/file_format.hpp"

namespace farside::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartial = ".partial-";

class FileStore final : public Checkpoint::Store {
 public:
  explicit FileStore(std::string path) : path_(std::move(path)) {}

  void save(const Team& team, Arguments arguments, std::uint64_t label) override {
    Directory directory = Directory::plan(arguments, team.size());
    directory.label = label;
    remove_partial_files(team);
    directory.nonce = team.all_reduce(random_key(), Max());
    const std::string partial = concat(path_, kPartial, directory.nonce);
    const bool leads = team.rank() == 0;
    std::optional<File> file;
    try {
      together(team, [&] {
        if (leads) file = begin(partial);
      });
      together(team, [&] {
        if (!leads) file = File::open(partial, O_WRONLY);
        if (!file) fail_unshared();
        for (std::size_t at = 0; at < arguments.size(); ++at) {
          const Block& own = directory.blocks[team.rank() * arguments.size() + at];
          const Bytes data = arguments[at].segment.local();
          file->write(own.offset, data);
          directory.checksums.push_back(
              checksum_of(arguments[at].item, own.patch(arguments[at].item), data));
        }
        file->sync();
      });
      team.all_reduce(directory.checksums, directory.checksums, Sum());
      together(team, [&] {
        if (leads) commit(*file, directory, partial);
      });
    } catch (const Error&) {
      if (leads) unlink(partial.c_str());
      throw;
    }
  }

  std::optional<std::uint64_t> restore(const Team& team, Arguments arguments) override {
    const std::optional<Opened> opened = open(team);
    if (!opened) return std::nullopt;
    const Directory& directory = opened->directory;
    check_fit(arguments, directory.items);
    std::vector<Mapping> blocks;
    std::vector<std::uint64_t> checksums;
    together(team, [&] {
      for (std::size_t at = 0; at < arguments.size(); ++at) {
        const Item& item = directory.items[at];
        const Patch own = arguments[at].block_of(team.rank()).patch(item);
        const Mapping& data = blocks.emplace_back(read_patch(*opened, at, own));
        checksums.push_back(checksum_of(item, own, {data.data(), data.size()}));
      }
    });
    team.all_reduce(checksums, checksums, Sum());
    if (checksums != directory.checksums) {
      opened->file.fail_damaged("its elements do not match their checksum");
    }
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      copy_bytes(arguments[at].segment.local().data(), {blocks[at].data(), blocks[at].size()});
    }
    team.barrier();
    return directory.label;
  }

  std::optional<CheckpointContents> contents(const Team& team) override {
    const std::optional<Opened> opened = open(team);
    if (!opened) return std::nullopt;
    return contents_of(opened->directory.label, opened->directory.items);
  }

 private:
  struct Opened {
    File file;
    Directory directory;
  };

  [[nodiscard]] fs::path folder() const { return fs::absolute(path_).parent_path(); }

  [[noreturn]] void fail_unshared() const {
    fail(ErrorCode::kMismatch, "the ranks do not all see the same file at '", printable(path_),
         "'; give all the same path on a shared file system, which no other job saves to");
  }

  [[nodiscard]] File begin(const std::string& partial) const {
    if (const std::optional<File> present = File::open(path_, O_RDONLY);
        present && present->size() != 0 && !present->has_magic()) {
      fail(ErrorCode::kAlreadyExists, "save would replace ", present->name(),
           ", which is no Farside checkpoint");
    }
    return *File::open(partial, O_WRONLY | O_CREAT | O_EXCL);
  }

  /// Those of saves that were cut short, so that a host which has been given up cannot rename its
  /// own later. Such a host passes no barrier, and so removes none of a later save.
  void remove_partial_files(const Team& team) const {
    const std::string prefix = concat(fs::path(path_).filename().string(), kPartial);
    std::vector<fs::path> found;
    std::error_code unlisted;
    for (const fs::directory_entry& entry :
         team.rank() == 0 ? fs::directory_iterator(folder(), unlisted) : fs::directory_iterator()) {
      const std::string name = entry.path().filename();
      if (name.starts_with(prefix) &&
          name.find_first_not_of("0123456789", prefix.size()) == std::string::npos) {
        found.push_back(entry.path());
      }
    }
    team.barrier();
    for (const fs::path& file : found) unlink(file.c_str());
  }

  void commit(const File& file, const Directory& directory, const std::string& partial) const {
    directory.write(file);
    file.sync();
    // The new file is as private as the one that it replaces.
    std::error_code absent;
    if (const fs::file_status present = fs::status(path_, absent); !absent) {
      fs::permissions(partial, present.permissions());
    }
    if (rename(partial.c_str(), path_.c_str()) != 0) {
      fail_errno(concat("rename ", file.name(), " to '", printable(path_), '\''));
    }
    File::open(folder(), O_RDONLY | O_DIRECTORY).value().sync();
  }

  [[nodiscard]] std::optional<Opened> open(const Team& team) const {
    // Otherwise they may be those of another job, which saves while this one reads.
    if (team.all_reduce(runtime_for("restore").engine.degraded() ? 1 : 0, Max()) != 0) {
      remove_partial_files(team);
      team.barrier();
    }
    std::optional<Opened> opened;
    together(team, [&] {
      if (std::optional<File> file = File::open(path_, O_RDONLY)) {
        if (file->size() == 0) file->fail_damaged("it is empty");
        Directory directory = Directory::read(*file);
        opened.emplace(Opened{*std::move(file), std::move(directory)});
      } else if (!File::open(folder(), O_PATH)) {
        fail_errno(concat("look for a checkpoint in '", printable(folder().string()), '\''),
                   ENOENT);
      }
    });
    // The greatest complement is that of the least.
    const std::uint64_t nonce = opened ? opened->directory.nonce : 0;
    std::array extremes{nonce, ~nonce};
    team.all_reduce(extremes, extremes, Max());
    if (extremes[0] != ~extremes[1]) fail_unshared();
    return opened;
  }

  static Mapping read_patch(const Opened& opened, std::size_t index, const Patch& own) {
    const auto& [label, nonce, items, checksums, blocks] = opened.directory;
    const std::uint64_t unit = items[index].element.bytes;
    Mapping data(own.size() * unit);
    for (std::size_t at = index; at < blocks.size(); at += items.size()) {
      const Patch block = blocks[at].patch(items[index]);
      const std::uint64_t offset = blocks[at].offset;
      for_each_run(overlap_of(block, own), block, own,
                   [&](const Index& first, std::uint64_t count) {
                     opened.file.read(offset + position_in(block, first) * unit,
                                      {data.data() + position_in(own, first) * unit, count * unit});
                   });
    }
    return data;
  }

  std::string path_;
};

}  // namespace

std::unique_ptr<Checkpoint::Store> make_file_store(const std::string& path) {
  if (path.find('\0') != std::string::npos || fs::path(path).filename().empty()) {
    fail(ErrorCode::kInvalidArgument, "a checkpoint's path names a file, and '", printable(path),
         "' does not");
  }
  // A symbolic link is to stay one.
  std::error_code absent;
  const fs::path target = fs::canonical(path, absent);
  return std::make_unique<FileStore>(absent ? fs::absolute(path) : target);
}

}  // namespace farside::checkpoint
