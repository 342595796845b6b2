#include "cli/formats/npy.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstring>
#include <farside/detail/element_type.hpp>
#include <farside/detail/fast_path.hpp>
#include <filesystem>

#include "base/failure.hpp"
#include "base/npy_descr.hpp"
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

std::string latin1_as_utf8(const std::string& latin1) {
  std::string text;
  for (const unsigned char letter : latin1) {
    if (letter >= 0x80) text += static_cast<char>(0xC0 | letter >> 6);
    text += static_cast<char>(letter >= 0x80 ? letter & 0xBF : letter);
  }
  return text;
}

}  // namespace

std::string npy_type_name(const v1::Exposure& exposure) {
  return exposure.npy_descr().empty() ? npy_type_name(exposure.type(), exposure.element_bytes())
                                      : printable(exposure.npy_descr());
}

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
  const std::string descr = exposure.npy_descr().empty() ? concat("'<", kKinds.at(exposure.type()),
                                                                  exposure.element_bytes(), '\'')
                                                         : NpyDescr(exposure.npy_descr()).text;
  std::string text =
      concat("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape_text(shape), ", }");
  // Only version 3 is in UTF-8, and its length has four bytes.
  const bool ascii = std::all_of(text.begin(), text.end(), absl::ascii_isascii);
  const std::string high_bytes(ascii ? 0 : 2, '\0');
  const std::size_t preamble = kNpyMagic.size() + 4 + high_bytes.size();
  text.append(kAlignment - 1 - (preamble + text.size()) % kAlignment, ' ') += '\n';
  return concat(kNpyMagic, ascii ? '\1' : '\3', '\0', static_cast<char>(text.size() % 256),
                static_cast<char>(text.size() / 256), high_bytes, text);
}

NpyReader::NpyReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
  if (!file_) fail_errno("open " + quote(path));
  std::string text(kNpyMagic.size() + 2, '\0');
  file_.read(text.data(), std::ssize(text));
  if (!text.starts_with(kNpyMagic)) refuse("is no .npy file; numpy.save writes those");
  const char version = text[kNpyMagic.size()];
  read_exactly(text, version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  text.copy(reinterpret_cast<char*>(&length), text.size());
  if (length > UINT16_MAX) refuse("has a header of over 64 KiB");
  read_exactly(text, length);
  if (version != 3) text = latin1_as_utf8(text);
  parse_type(text);
  if (type_ == v1::ELEMENT_TYPE_UNSPECIFIED) return;
  parse_shape(text);

  std::error_code is_pipe;
  const std::uintmax_t size = std::filesystem::file_size(path, is_pipe);
  if (is_pipe) return;
  const std::uintmax_t rest = size - static_cast<std::uintmax_t>(file_.tellg());
  if (rest != bytes_) refuse(rest < bytes_ ? "is cut short" : kPastItsData);
}

std::size_t NpyReader::parse_descr(std::string_view text) {
  std::string_view rest;
  try {
    NpyDescr parsed(text, &rest);
    if (parsed.bytes == 0 || parsed.bytes > detail::kMaxElementBytes) {
      fail(ErrorCode::kTooLarge, "an element has 1 byte to 64 KiB");
    }
    descr_ = std::move(parsed.text);
    element_bytes_ = parsed.bytes;
  } catch (const Error& error) {
    refuse(concat("has a type that no job exposes; ", error.what()));
  }
  type_ = v1::ELEMENT_TYPE_OPAQUE;
  return text.size() - rest.size();
}

void NpyReader::parse_type(std::string& header) {
  if (value_of(header, "'descr'", '[', ']') != "?") {
    const std::size_t begin = header.find('[', header.find("'descr'"));
    header.erase(begin, parse_descr(std::string_view(header).substr(begin)));
    type_name_ = "a struct with fields " + printable(descr_);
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
  big_endian_ = descr.starts_with('>') && type_ > v1::ELEMENT_TYPE_OPAQUE;
  if (type_ == v1::ELEMENT_TYPE_UNSPECIFIED && descr != "|O")
    parse_descr(concat('\'', descr, '\''));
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
