#include "checkpoint/file_format.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>

#include "base/failure.hpp"
#include "base/mapping.hpp"

namespace farside::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(Item) == 48 &&
              sizeof(Block) == 72);

constexpr std::array<char, 8> kFileMagic{'F', 'A', 'R', 'S', 'I', 'D', 'E', 'C'};
constexpr std::uint64_t kFileVersion = 1;
/// Hosts that wrote to one page of a network file system could undo each other's writes.
constexpr std::uint64_t kRankAlignment = 64 * 1024;

struct FileHeader {
  std::array<char, 8> magic = kFileMagic;
  std::uint64_t version = kFileVersion;
  std::uint64_t label = 0;
  std::uint64_t nonce = 0;
  std::uint64_t items = 0;
  std::uint64_t ranks = 0;

  /// With the three tables, and the checksum of all that.
  [[nodiscard]] std::uint64_t directory_bytes() const {
    return sizeof(FileHeader) + items * (sizeof(Item) + 8 + ranks * sizeof(Block)) + 8;
  }
};

constexpr std::uint64_t mix(std::uint64_t word) {
  word = (word ^ word >> 32) * 0x9e37'79b9'7f4a'7c15;
  return word ^ word >> 32;
}

/// Of element `number`, whose last word is filled up with zeros.
std::uint64_t hash_element(std::uint64_t number, Bytes element) {
  std::uint64_t hash = mix(number + 1);
  for (; element.size() >= 8; element = element.subspan(8)) {
    hash = mix(hash ^ load<std::uint64_t>(element.data()));
  }
  if (element.empty()) return hash;
  std::uint64_t rest = 0;
  for (std::size_t at = 0; at < element.size(); ++at) {
    rest |= std::to_integer<std::uint64_t>(element[at]) << 8 * at;
  }
  return mix(hash ^ rest);
}

bool is_valid(const Item& item) {
  const auto type = static_cast<std::uint32_t>(item.element.type);
  std::uint64_t bytes = item.element.bytes;
  for (std::size_t at = 0; at < std::min<std::size_t>(item.dimensions, item.shape.size()); ++at) {
    bytes = item.shape[at] < 0 ? UINT64_MAX : detail::saturated(bytes, item.shape[at]);
  }
  return type >= 1 && type <= static_cast<std::uint32_t>(detail::ElementType::kBool) &&
         item.element.bytes != 0 && item.dimensions >= 1 && item.dimensions <= item.shape.size() &&
         bytes <= INT64_MAX;
}

bool is_inside(const Block& block, const Item& item) {
  for (std::size_t at = 0; at < item.dimensions; ++at) {
    if (block.lower[at] < 0 || block.lower[at] > block.upper[at] ||
        block.upper[at] > item.shape[at])
      return false;
  }
  return true;
}

}  // namespace

std::optional<File> File::open(const std::string& path, int flags) {
  // A FIFO would block for ever.
  Fd descriptor(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666));
  const std::string name = concat('\'', printable(path), '\'');
  if (!descriptor && errno == ENOENT && (flags & O_CREAT) == 0) return std::nullopt;
  if (!descriptor) fail_errno("open " + name);
  return File(std::move(descriptor), name);
}

void File::read(std::uint64_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(descriptor_.get(), to.data(), to.size(), static_cast<off_t>(offset)));
    if (got < 0) fail_errno("read " + name_);
    if (got == 0) fail_damaged("it is cut short");
    to = to.subspan(got);
    offset += got;
  }
}

void File::write(std::uint64_t offset, Bytes from) const {
  while (!from.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(
        pwrite(descriptor_.get(), from.data(), from.size(), static_cast<off_t>(offset)));
    if (put < 0) fail_errno("write " + name_);
    from = from.subspan(put);
    offset += put;
  }
}

void File::sync() const {
  if (fsync(descriptor_.get()) != 0) fail_errno("write " + name_);
}

bool File::has_magic() const {
  std::array<char, 8> magic{};
  if (size() >= magic.size()) read(0, std::as_writable_bytes(std::span(magic)));
  return magic == kFileMagic;
}

void File::fail_damaged(const char* how) const {
  fail(ErrorCode::kDataLost, "the checkpoint ", name_, " is damaged: ", how);
}

Directory Directory::plan(std::span<const Argument> arguments, int ranks) {
  Directory directory;
  for (const Argument& argument : arguments) directory.items.push_back(argument.item);
  std::uint64_t end =
      FileHeader{.items = arguments.size(), .ranks = static_cast<std::uint64_t>(ranks)}
          .directory_bytes();
  for (int rank = 0; rank < ranks; ++rank) {
    end = round_up(end, kRankAlignment);
    for (const Argument& argument : arguments) {
      Block& block = directory.blocks.emplace_back(argument.block_of(rank));
      block.offset = end;
      end += block.bytes(argument.item);
    }
  }
  return directory;
}

void Directory::write(const File& file) const {
  const FileHeader header{
      .label = label, .nonce = nonce, .items = items.size(), .ranks = blocks.size() / items.size()};
  std::vector<std::byte> bytes;
  const auto append = [&bytes](Bytes part) { bytes.insert(bytes.end(), part.begin(), part.end()); };
  append(bytes_of(header));
  append(std::as_bytes(std::span(items)));
  append(std::as_bytes(std::span(checksums)));
  append(std::as_bytes(std::span(blocks)));
  append(bytes_of(hash_element(0, bytes)));
  file.write(0, bytes);
}

Directory Directory::read(const File& file) {
  if (!file.has_magic())
    fail(ErrorCode::kInvalidArgument, file.name(), " is no Farside checkpoint");
  FileHeader header;
  file.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.version != kFileVersion) {
    fail(ErrorCode::kMismatch, "the checkpoint ", file.name(), " has version ", header.version,
         " of the format, and this release reads version ", kFileVersion, "; use a later release");
  }
  const std::uint64_t size = file.size();
  if (header.items == 0 || header.items > UINT16_MAX || header.ranks > UINT32_MAX ||
      header.directory_bytes() > size) {
    file.fail_damaged("its tables do not fit it");
  }
  std::vector<std::byte> bytes(header.directory_bytes());
  file.read(0, bytes);
  if (hash_element(0, Bytes(bytes).first(bytes.size() - 8)) !=
      load<std::uint64_t>(&bytes[bytes.size() - 8])) {
    file.fail_damaged("its tables do not match their checksum");
  }

  Directory directory{header.label, header.nonce, std::vector<Item>(header.items),
                      std::vector<std::uint64_t>(header.items),
                      std::vector<Block>(header.items * header.ranks)};
  Bytes rest = Bytes(bytes).subspan(sizeof header);
  for (const std::span<std::byte> table : {std::as_writable_bytes(std::span(directory.items)),
                                           std::as_writable_bytes(std::span(directory.checksums)),
                                           std::as_writable_bytes(std::span(directory.blocks))}) {
    copy_bytes(table.data(), rest.first(table.size()));
    rest = rest.subspan(table.size());
  }
  if (!std::ranges::all_of(directory.items, is_valid)) file.fail_damaged("it has an invalid array");
  for (std::size_t at = 0; at < directory.blocks.size(); ++at) {
    const Block& block = directory.blocks[at];
    const Item& item = directory.items[at % header.items];
    if (!is_inside(block, item)) file.fail_damaged("it has a block outside its array");
    if (block.bytes(item) != 0 &&
        (block.offset > size || block.bytes(item) > size - block.offset)) {
      file.fail_damaged("it is cut short");
    }
  }
  return directory;
}

std::uint64_t checksum_of(const Item& item, const Patch& patch, Bytes data) {
  const Patch whole = item.whole();
  const std::size_t unit = item.element.bytes;
  std::uint64_t sum = 0;
  for_each_run(patch, patch, whole, [&](const Index& first, std::uint64_t count) {
    const std::uint64_t number = position_in(whole, first);
    const std::byte* elements = data.data() + position_in(patch, first) * unit;
    for (std::uint64_t at = 0; at < count; ++at) {
      sum += hash_element(number + at, {elements + at * unit, unit});
    }
  });
  return sum;
}

}  // namespace farside::checkpoint
