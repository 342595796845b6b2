#include "cli/npy.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <farside/detail/element_type.hpp>
#include <farside/detail/fast_path.hpp>
#include <filesystem>

#include "base/failure.hpp"
#include "common/elements.hpp"
#include "common/names.hpp"

namespace farside::cli {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// NumPy's letter for each `ElementType`.
constexpr std::string_view kKinds = "?Viiiiuuuuffcc";
static_assert(kKinds.size() == v1::ElementType_ARRAYSIZE);

/// What follows `key` in the header's dictionary, from after `open` to before `close`.
std::string value_of(const std::string& header, const char* key, char open, char close) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t begin = header.find_first_not_of(": ", colon);
  if (begin == std::string::npos || header[begin] != open) return "?";
  return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
}

}  // namespace

std::string npy_header(const v1::Exposure& exposure, const std::vector<std::int64_t>& shape) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPreamble = kNpyMagic.size() + 4;
  std::string text =
      concat("{'descr': '<", kKinds.at(exposure.type()), exposure.element_bytes(),
             "', 'fortran_order': False, 'shape': ", services::shape_text(shape), ", }");
  text.append(kAlignment - 1 - (kPreamble + text.size()) % kAlignment, ' ') += '\n';
  return concat(kNpyMagic, '\1', '\0', static_cast<char>(text.size() % 256),
                static_cast<char>(text.size() / 256), text);
}

NpyReader::NpyReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
  if (!file_) fail_errno("open " + services::quote(path));
  std::string text(kNpyMagic.size() + 2, '\0');
  file_.read(text.data(), std::ssize(text));
  if (!text.starts_with(kNpyMagic)) refuse("is no .npy file; numpy.save writes those");
  read_exactly(text, text[kNpyMagic.size()] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  text.copy(reinterpret_cast<char*>(&length), text.size());
  if (length > UINT16_MAX) refuse("has a header of over 64 KiB");
  read_exactly(text, length);
  parse_header(text);

  std::error_code is_pipe;
  const std::uintmax_t size = std::filesystem::file_size(path, is_pipe);
  if (!is_pipe && size - static_cast<std::uintmax_t>(file_.tellg()) < bytes_)
    refuse("is cut short");
}

void NpyReader::parse_header(const std::string& header) {
  const std::string type = value_of(header, "'descr'", '\'', '\'');
  if (value_of(header, "'descr'", '[', ']') != "?") {
    refuse("has fields; save it as plain bytes, with values.view(f'V{values.itemsize}')");
  }
  const bool sized = type.size() > 2 && absl::SimpleAtoi(type.substr(2), &element_bytes_) &&
                     element_bytes_ != 0 && element_bytes_ <= detail::kMaxElementBytes;
  for (int number = v1::ELEMENT_TYPE_OPAQUE; sized && number <= v1::ElementType_MAX; ++number) {
    const auto candidate = static_cast<v1::ElementType>(number);
    if (kKinds[number] == type[1] &&
        (number == v1::ELEMENT_TYPE_OPAQUE || services::type_bytes(candidate) == element_bytes_)) {
      type_ = candidate;
    }
  }
  if (type_ == v1::ELEMENT_TYPE_UNSPECIFIED) refuse("has a type that no job exposes");
  big_endian_ = type[0] == '>' && type_ != v1::ELEMENT_TYPE_OPAQUE;
  column_major_ = header.find("True") != std::string::npos;
  bytes_ = element_bytes_;
  const std::string extents = value_of(header, "'shape'", '(', ')');
  for (const auto extent : absl::StrSplit(extents, ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(extent, &shape_.emplace_back()) || shape_.back() < 0) {
      refuse("has a bad shape");
    }
    bytes_ = detail::saturated(bytes_, shape_.back());
  }
}

void NpyReader::read(std::string& data, std::uint64_t limit) {
  const std::uint64_t bytes = std::min(bytes_ - done_, limit - limit % element_bytes_);
  if (!column_major_) {
    read_exactly(data, bytes);
  } else {
    if (done_ == 0) read_exactly(columns_, bytes_);
    for (data.clear(); data.size() < bytes;) {
      std::uint64_t rest = (done_ + data.size()) / element_bytes_;
      std::uint64_t position = 0;
      for (auto extent = shape_.rbegin(); extent != shape_.rend(); rest /= *extent++) {
        position = position * *extent + rest % *extent;
      }
      data.append(columns_, position * element_bytes_, element_bytes_);
    }
  }
  done_ += bytes;
  const auto width = static_cast<std::ptrdiff_t>(element_bytes_ / (kKinds[type_] == 'c' ? 2 : 1));
  for (auto number = data.begin(); big_endian_ && number != data.end(); number += width) {
    std::reverse(number, number + width);
  }
}

void NpyReader::read_exactly(std::string& data, std::uint64_t bytes) {
  data.resize(bytes);
  if (!file_.read(data.data(), std::ssize(data))) refuse("is cut short");
}

void NpyReader::refuse(const std::string& problem) const {
  fail(ErrorCode::kInvalidArgument, services::quote(path_), ' ', problem);
}

}  // namespace farside::cli
