#pragma once

#include <cstdint>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "farside/v1/exposure.pb.h"

// NumPy's file format.
namespace farside::services::cli {

/// What goes before the elements, which follow in row-major order.
std::string npy_header(const v1::Exposure& exposure, const std::vector<std::int64_t>& shape);

/// As NumPy has it: `float64`, the exposure's fields, or `V12`.
std::string npy_type_name(const v1::Exposure& exposure);
/// The same with no fields.
std::string npy_type_name(v1::ElementType type, std::uint64_t element_bytes);

/// The elements of a column-major array of this shape, in row-major order.
std::string to_row_major(std::string_view columns, std::span<const std::int64_t> shape,
                         std::uint64_t element_bytes);

/// Reads a file's elements from first to last, as little-endian numbers. Its calls throw `Error`.
class NpyReader {
 public:
  /// A regular file that is too short or too long is refused here, and a pipe by `read`.
  explicit NpyReader(const std::string& path);

  /// Unspecified for one that no job exposes. Such a file has no `bytes` to read.
  [[nodiscard]] v1::ElementType type() const { return type_; }
  /// For messages, whatever the type is.
  [[nodiscard]] const std::string& type_name() const { return type_name_; }
  /// As `NpyDescr` has it, for a struct or another opaque type that is more than bytes. Else empty.
  [[nodiscard]] const std::string& descr() const { return descr_; }
  [[nodiscard]] bool has_fields() const { return descr_.starts_with('['); }
  [[nodiscard]] std::uint64_t element_bytes() const { return element_bytes_; }
  [[nodiscard]] bool column_major() const { return column_major_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Sets `data` to the next elements, as many as fit `limit`.
  void read(std::string& data, std::uint64_t limit);

 private:
  /// Takes a struct's fields out of the header, since they may be named as its keys are.
  void parse_type(std::string& header);
  std::size_t parse_descr(std::string_view text);
  void parse_shape(const std::string& header);
  void read_exactly(std::string& data, std::uint64_t bytes);
  [[noreturn]] void refuse(const std::string& problem) const;

  std::string path_;
  std::ifstream file_;
  v1::ElementType type_ = v1::ELEMENT_TYPE_UNSPECIFIED;
  std::string type_name_;
  std::uint64_t element_bytes_ = 0;
  std::string descr_;
  bool big_endian_ = false;
  bool column_major_ = false;
  std::vector<std::int64_t> shape_;
  std::uint64_t bytes_ = 0;
  std::uint64_t done_ = 0;
};

}  // namespace farside::services::cli
