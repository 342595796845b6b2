// The subcommands that call a gateway.

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/failure.hpp"
#include "cli/formats/npy.hpp"
#include "cli/formats/slices.hpp"
#include "cli/output_file.hpp"
#include "cli/printing.hpp"
#include "client/gateway_client.hpp"
#include "common/elements.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "gateway/limits.hpp"
#include "gateway/selection.hpp"

namespace farside::services::cli {
namespace {

/// Shows only on a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::uint64_t total) : total_(total) {}
  ~ProgressBar() {
    if (drawn_ != TimePoint()) std::fputc('\n', stderr);
  }

  void advance(std::uint64_t bytes) {
    constexpr int kWidth = 30;
    done_ += bytes;
    const TimePoint now = Clock::now();
    if (!shown_ || bytes == 0 ||
        (done_ < total_ && now - drawn_ < std::chrono::milliseconds(100))) {
      return;
    }
    drawn_ = now;
    const auto percent = static_cast<int>(100 * std::min(done_, total_) / total_);
    std::fprintf(stderr, "\r[%-*s] %3d%% of %s", kWidth,
                 std::string(kWidth * percent / 100, '#').c_str(), percent,
                 short_bytes(total_).c_str());
  }

 private:
  bool shown_ = isatty(STDERR_FILENO) != 0;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  TimePoint drawn_;
};

/// What `NAME[SLICES]` means in the options' job.
struct Chosen {
  explicit Chosen(const MemoryOptions& options)
      : named(NamedSlices::parse(options.selection)),
        gateway(options),
        exposure(gateway.list(*options.admin.job, named.name).at(0)),
        sliced(slice(exposure, named.slices)) {
    sliced.region.set_job(*options.admin.job);
  }

  NamedSlices named;
  GatewayClient gateway;
  v1::Exposure exposure;
  Sliced sliced;
};

[[noreturn]] void fail_as_broken_put(const Error& cause) {
  fail(cause.code() == ErrorCode::kUnreachable ? ErrorCode::kUnreachable : ErrorCode::kSystem,
       "the put broke off, and may have been applied in part: ", cause.what());
}

/// Throws unless the file's type and shape are those of the chosen elements. A segment with no type
/// of its own takes any that a job can have, and the gateway checks the size.
void check_file_fits(const NpyReader& file, const std::string& path, const Chosen& chosen) {
  const v1::Exposure& exposure = chosen.exposure;
  const bool opaque = exposure.type() == v1::ELEMENT_TYPE_OPAQUE;
  const std::string wanted = npy_type_name(exposure.type(), exposure.element_bytes());
  const bool same_struct =
      exposure.npy_descr().empty()
          ? file.has_fields() && opaque && file.element_bytes() == exposure.element_bytes()
          : file.descr() == exposure.npy_descr();
  if (file.type_name() != wanted && !same_struct) {
    if (!exposure.npy_descr().empty()) {
      fail(ErrorCode::kInvalidArgument, "the type of ", quote(path), " is ", file.type_name(),
           ", and that of ", quote(exposure.name()), " is ", npy_type_name(exposure),
           "; convert the values with astype");
    }
    if (opaque && exposure.shape().empty() && file.type() > v1::ELEMENT_TYPE_OPAQUE) return;
    fail(ErrorCode::kInvalidArgument, "the type of ", quote(path), " is ", file.type_name(),
         ", and that of ", quote(exposure.name()), " is ", wanted,
         file.has_fields() && !opaque
             ? "; save one field"
             : concat("; save values.", opaque ? "view" : "astype", "('", wanted, "')"));
  }
  if (squeezed(file.shape()) != squeezed(chosen.sliced.shape)) {
    fail(ErrorCode::kInvalidArgument, quote(path), " has the shape ", shape_text(file.shape()),
         ", and the slices ", shape_text(chosen.sliced.shape));
  }
}

void put_rows(NpyReader& file, const Chosen& chosen, ProgressBar& progress) {
  v1::Update update;
  *update.mutable_region() = chosen.sliced.region;
  update.set_type(file.type());
  update.mutable_shape()->Assign(file.shape().begin(), file.shape().end());
  bool begun = false;
  chosen.gateway.put(update, [&](std::string& data) {
    try {
      file.read(data, kPieceBytes);
    } catch (const Error& error) {
      if (!begun) throw;
      fail_as_broken_put(error);
    }
    begun = true;
    progress.advance(data.size());
  });
}

/// A column-major file is the row-major file of the transposed region. Each piece of that region is
/// consecutive in the file, so it is read, transposed and put by itself, from a pipe too.
void put_columns(NpyReader& file, const Chosen& chosen, ProgressBar& progress) {
  // Larger pieces give the ranks longer rows.
  constexpr std::uint64_t kTransposedBytes = 8 << 20;
  v1::Update update;
  *update.mutable_region() = chosen.sliced.region;
  update.set_type(file.type());
  auto& ranges = *update.mutable_region()->mutable_ranges();
  Selection transposed{.dimensions = static_cast<std::size_t>(ranges.size()),
                       .element_bytes = chosen.exposure.element_bytes()};
  std::transform(ranges.rbegin(), ranges.rend(), transposed.axes.begin(), [](const auto& range) {
    return Axis{range.start(), range.count(), range.step() == 0 ? 1 : range.step()};
  });

  const auto put_piece = [&](const Selection& piece) {
    std::vector<std::int64_t> shape;
    for (v1::Range& range : ranges) {
      const Axis& axis = piece.axes.at(piece.dimensions - 1 - shape.size());
      range.set_start(axis.start);
      range.set_count(axis.count);
      shape.push_back(axis.count);
    }
    std::string elements;
    file.read(elements, piece.bytes());
    elements = to_row_major(elements, shape, piece.element_bytes);
    std::string_view unsent = elements;
    chosen.gateway.put(update, [&](std::string& data) {
      data = unsent.substr(0, kPieceBytes);
      unsent.remove_prefix(data.size());
      progress.advance(data.size());
    });
  };
  Pieces pieces(transposed, kTransposedBytes);
  put_piece(pieces.next());
  try {
    while (!pieces.done()) put_piece(pieces.next());
  } catch (const Error& error) {
    fail_as_broken_put(error);
  }
}

}  // namespace

int list_exposures(const MemoryOptions& options) {
  std::vector<std::vector<std::string>> rows{{"NAME", "TYPE", "SHAPE", "SIZE", "ACCESS", "OWNERS"}};
  for (const v1::Exposure& exposure : GatewayClient(options).list(*options.admin.job)) {
    if (options.admin.json) print_line(to_json(exposure));
    std::vector<int> owners;
    std::uint64_t bytes = 0;
    for (const v1::Owner& owner : exposure.owners()) {
      if (owner.bytes() != 0) owners.push_back(owner.rank());
      bytes += owner.bytes();
    }
    rows.push_back(
        {exposure.name(),
         exposure.npy_descr().empty() ? type_name(exposure.type()) : npy_type_name(exposure),
         exposure.shape().empty() ? "segment" : shape_text(exposure.shape()), short_bytes(bytes),
         exposure.writable() ? "read-write" : "read-only",
         owners.empty() ? "none" : name_ranks(owners)});
  }
  if (!options.admin.json) print_table(rows);
  return 0;
}

int get_to_file(const MemoryOptions& options) {
  if (options.file == "-" && isatty(STDOUT_FILENO) != 0) {
    fail(ErrorCode::kInvalidArgument,
         "a terminal is no place for an .npy file; give a file's name");
  }
  const Chosen chosen(options);
  const OutputFile file(options.file);
  file.write(npy_header(chosen.exposure, chosen.sliced.shape));
  ProgressBar progress(chosen.sliced.bytes);
  chosen.gateway.get(chosen.sliced.region, [&](std::string_view data) {
    file.write(data);
    progress.advance(data.size());
  });
  file.commit();
  return 0;
}

int put_from_file(const MemoryOptions& options) {
  const std::string path = options.file == "-" ? "/dev/stdin" : options.file;
  NpyReader file(path);
  const Chosen chosen(options);
  check_file_fits(file, path, chosen);
  ProgressBar progress(file.bytes());
  // The order makes no difference to an empty array, or to a segment's one dimension.
  if (file.column_major() && file.bytes() != 0 && !chosen.exposure.shape().empty()) {
    put_columns(file, chosen, progress);
  } else {
    put_rows(file, chosen, progress);
  }
  return 0;
}

}  // namespace farside::services::cli
