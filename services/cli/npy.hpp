#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "farside/v1/exposure.pb.h"

// NumPy's file format.
namespace farside::cli {

/// What goes before the elements, which follow in row-major order.
std::string npy_header(const v1::Exposure& exposure, const std::vector<std::int64_t>& shape);

/// Reads a file's elements in row-major and little-endian order, however it has them.
class NpyReader {
 public:
  /// Throws `Error` unless the file is whole.
  explicit NpyReader(const std::string& path);

  [[nodiscard]] v1::ElementType type() const { return type_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Sets `data` to the next elements, as many as fit `limit`.
  void read(std::string& data, std::uint64_t limit);

 private:
  void parse_header(const std::string& header);
  void read_exactly(std::string& data, std::uint64_t bytes);
  [[noreturn]] void refuse(const std::string& problem) const;

  std::string path_;
  std::ifstream file_;
  v1::ElementType type_ = v1::ELEMENT_TYPE_UNSPECIFIED;
  std::uint64_t element_bytes_ = 0;
  bool big_endian_ = false;
  bool column_major_ = false;
  std::vector<std::int64_t> shape_;
  std::uint64_t bytes_ = 0;
  std::uint64_t done_ = 0;
  /// All elements of a column-major file.
  std::string columns_;
};

}  // namespace farside::cli
