#include "cli/formats/npy.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstring>
#include <farside/detail/element_type.hpp>
#include <farside/detail/fast_path.hpp>
#include <filesystem>

#include "base/failure.hpp"
#include "common/elements.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// NumPy's letter for each `ElementType`.
constexpr std::string_view kKinds = "?Viiiiuuuuffccb";
static_assert(kKinds.size() == v1::ElementType_ARRAYSIZE);

/// What follows `key` in the header's dictionary, from after `open` to before `close`.
std::string value_of(const std::string& header, const char* key, char open, char close) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t begin = header.find_first_not_of(": ", colon);
  if (begin == std::string::npos || header[begin] != open) return "?";
  return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
}

constexpr const char* kPastItsData =
    "has more bytes after its data; save one array in each file, and do not append";

/// For a `descr` that is no `ElementType`: `float16`, or `'<U3'`.
std::string other_type_name(const std::string& descr, std::uint64_t bytes) {
  if (bytes != 0 && descr[1] == 'f') return concat("float", 8 * bytes);
  if (bytes != 0 && descr[1] == 'c') return concat("complex", 8 * bytes);
  return descr == "|O" ? "object" : quote(descr);
}

}  // namespace

std::string npy_type_name(v1::ElementType type, std::uint64_t element_bytes) {
  return type == v1::ELEMENT_TYPE_OPAQUE ? concat('V', element_bytes) : type_name(type);
}

std::string to_row_major(std::string_view columns, std::span<const std::int64_t> shape,
                         std::uint64_t element_bytes) {
  std::vector<std::uint64_t> strides{element_bytes};
  for (const std::int64_t extent : shape) strides.push_back(strides.back() * extent);
  std::vector<std::int64_t> index(shape.size());
  std::string rows(columns.size(), '\0');
  for (std::uint64_t to = 0, from = 0; to < rows.size(); to += element_bytes) {
    std::memcpy(&rows[to], &columns[from], element_bytes);
    for (std::size_t at = shape.size(); at-- != 0;) {
      from += strides[at];
      if (++index[at] < shape[at]) break;
      index[at] = 0;
      from -= strides[at + 1];
    }
  }
  return rows;
}

std::string npy_header(const v1::Exposure& exposure, const std::vector<std::int64_t>& shape) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPreamble = kNpyMagic.size() + 4;
  std::string text = concat("{'descr': '<", kKinds.at(exposure.type()), exposure.element_bytes(),
                            "', 'fortran_order': False, 'shape': ", shape_text(shape), ", }");
  text.append(kAlignment - 1 - (kPreamble + text.size()) % kAlignment, ' ') += '\n';
  return concat(kNpyMagic, '\1', '\0', static_cast<char>(text.size() % 256),
                static_cast<char>(text.size() / 256), text);
}

NpyReader::NpyReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
  if (!file_) fail_errno("open " + quote(path));
  std::string text(kNpyMagic.size() + 2, '\0');
  file_.read(text.data(), std::ssize(text));
  if (!text.starts_with(kNpyMagic)) refuse("is no .npy file; numpy.save writes those");
  read_exactly(text, text[kNpyMagic.size()] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  text.copy(reinterpret_cast<char*>(&length), text.size());
  if (length > UINT16_MAX) refuse("has a header of over 64 KiB");
  read_exactly(text, length);
  parse_type(text);
  if (type_ == v1::ELEMENT_TYPE_UNSPECIFIED) return;
  parse_shape(text);

  std::error_code is_pipe;
  const std::uintmax_t size = std::filesystem::file_size(path, is_pipe);
  if (is_pipe) return;
  const std::uintmax_t rest = size - static_cast<std::uintmax_t>(file_.tellg());
  if (rest != bytes_) refuse(rest < bytes_ ? "is cut short" : kPastItsData);
}

void NpyReader::parse_type(const std::string& header) {
  if (value_of(header, "'descr'", '[', ']') != "?") {
    has_fields_ = true;
    type_name_ = "a struct with fields";
    return;
  }
  const std::string descr = value_of(header, "'descr'", '\'', '\'');
  if (descr == "?") refuse("has no type in its header");
  if (descr.size() <= 2 || !absl::SimpleAtoi(descr.substr(2), &element_bytes_) ||
      element_bytes_ > detail::kMaxElementBytes) {
    element_bytes_ = 0;
  }
  for (int number = v1::ELEMENT_TYPE_OPAQUE; number <= v1::ElementType_MAX; ++number) {
    const auto candidate = static_cast<v1::ElementType>(number);
    if (element_bytes_ != 0 && kKinds[number] == descr[1] &&
        (number == v1::ELEMENT_TYPE_OPAQUE || type_bytes(candidate) == element_bytes_)) {
      type_ = candidate;
    }
  }
  type_name_ = type_ == v1::ELEMENT_TYPE_UNSPECIFIED ? other_type_name(descr, element_bytes_)
                                                     : npy_type_name(type_, element_bytes_);
  big_endian_ = descr.starts_with('>') && type_ != v1::ELEMENT_TYPE_OPAQUE;
}

void NpyReader::parse_shape(const std::string& header) {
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
  read_exactly(data, std::min(bytes_ - done_, limit - limit % element_bytes_));
  done_ += data.size();
  // Before the last elements are handed out, so that a short pipe with a surplus changes nothing.
  if (done_ == bytes_ && file_.peek() != EOF) refuse(kPastItsData);
  const auto width = static_cast<std::ptrdiff_t>(element_bytes_ / (kKinds[type_] == 'c' ? 2 : 1));
  for (auto number = data.begin(); big_endian_ && number != data.end(); number += width) {
    std::reverse(number, number + width);
  }
}

void NpyReader::read_exactly(std::string& data, std::uint64_t bytes) {
  data.resize(bytes);
  if (bytes != 0 && !file_.read(data.data(), std::ssize(data))) refuse("is cut short");
}

void NpyReader::refuse(const std::string& problem) const {
  fail(ErrorCode::kInvalidArgument, quote(path_), ' ', problem);
}

}  // namespace farside::services::cli
