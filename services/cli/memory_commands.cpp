// The subcommands that call a gateway.

#include <unistd.h>

#include <cstdio>

#include "base/failure.hpp"
#include "cli/gateway_client.hpp"
#include "cli/npy.hpp"
#include "cli/output_file.hpp"
#include "cli/printing.hpp"
#include "cli/slices.hpp"
#include "common/elements.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "gateway/limits.hpp"

namespace farside::cli {
namespace {

/// Shows only on a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::uint64_t total) : total_(total) {}
  ~ProgressBar() {
    if (drawn_ != services::TimePoint()) std::fputc('\n', stderr);
  }

  void advance(std::uint64_t bytes) {
    constexpr int kWidth = 30;
    done_ += bytes;
    const services::TimePoint now = services::Clock::now();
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
  services::TimePoint drawn_;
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
    rows.push_back({exposure.name(), services::type_name(exposure.type()),
                    exposure.shape().empty() ? "segment" : services::shape_text(exposure.shape()),
                    short_bytes(bytes), exposure.writable() ? "read-write" : "read-only",
                    owners.empty() ? "none" : services::name_ranks(owners)});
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
  NpyReader file(options.file == "-" ? "/dev/stdin" : options.file);
  const Chosen chosen(options);
  if (file.type() == chosen.exposure.type() && file.bytes() != chosen.sliced.bytes) {
    fail(ErrorCode::kInvalidArgument, "the file has the shape ", services::shape_text(file.shape()),
         " and ", file.bytes(), " bytes, and the slices ",
         services::shape_text(chosen.sliced.shape), " and ", chosen.sliced.bytes);
  }
  v1::Update update;
  *update.mutable_region() = chosen.sliced.region;
  update.set_type(file.type());
  update.mutable_shape()->Assign(file.shape().begin(), file.shape().end());
  ProgressBar progress(file.bytes());
  bool begun = false;
  chosen.gateway.put(update, [&](std::string& data) {
    try {
      file.read(data, services::kPieceBytes);
    } catch (const Error& error) {
      if (!begun) throw;
      fail(ErrorCode::kSystem,
           "the put broke off, and may have been applied in part: ", error.what());
    }
    begun = true;
    progress.advance(data.size());
  });
  return 0;
}

}  // namespace farside::cli
