// NumPy's files, as `farside put` reads them.

#include "cli/formats/npy.hpp"

#include <unistd.h>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "target.hpp"

namespace farside::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (const std::string header : {"{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }",
                                   "{'descr': '>c8', 'fortran_order': True, 'shape': (3, 1, 2), }",
                                   "{'descr': [('a', [('b', '<U2')], (2, 3))], 'shape': (1,), }",
                                   "{'descr': '|V48', 'fortran_order': False, 'shape': (), }"}) {
    const std::string rest = header + std::string(48, 'x');
    files.push_back("\x93NUMPY" + packed('\1', '\0', static_cast<std::uint16_t>(header.size())) +
                    rest);
    files.push_back("\x93NUMPY" + packed('\2', '\0', static_cast<std::uint32_t>(header.size())) +
                    rest);
  }
  return files;
}

void try_input(std::string_view input) {
  const Fd file = make_memfd("input.npy", 0);
  require(write(file.get(), input.data(), input.size()) == std::ssize(input), "there is memory");
  services::cli::NpyReader reader(concat("/proc/self/fd/", file.get()));
  require(reader.bytes() <= input.size(), "a file that is accepted is whole");
  std::string piece;
  for (std::uint64_t left = reader.bytes(); left != 0; left -= piece.size()) {
    reader.read(piece, input.size());
    require(!piece.empty() && piece.size() <= left, "each read gives some of what is left");
  }
}

}  // namespace farside::fuzz
