#include "array/geometry.hpp"

#include "base/failure.hpp"

namespace farside {

Index::Index(std::span<const std::int64_t> numbers) : size_(numbers.size()) {
  if (size_ > kMaxArrayDimensions) {
    fail(ErrorCode::kTooLarge, "an Index of ", size_, " numbers; arrays have at most ",
         kMaxArrayDimensions, " dimensions");
  }
  std::copy(numbers.begin(), numbers.end(), numbers_.begin());
}

std::string describe(const Index& index) {
  std::string text = "(";
  for (std::size_t at = 0; at < index.size(); ++at) text += concat(at == 0 ? "" : ", ", index[at]);
  return text + ")";
}

void check_patch(const Distribution& distribution, const Patch& patch, const char* action) {
  const Index& shape = distribution.shape();
  const auto refuse = [&](ErrorCode code, const char* problem) {
    fail(code, action, " of the patch from ", describe(patch.lower), " up to ",
         describe(patch.upper), problem, " the array of shape ", describe(shape));
  };
  if (patch.lower.size() != shape.size() || patch.upper.size() != shape.size()) {
    refuse(ErrorCode::kInvalidArgument, ", which has another number of dimensions than");
  }
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (patch.lower[at] > patch.upper[at]) {
      refuse(ErrorCode::kInvalidArgument, ", whose bounds are inverted, in");
    }
    if (patch.lower[at] < 0 || patch.upper[at] > shape[at]) {
      refuse(ErrorCode::kOutOfRange, ", which is outside");
    }
  }
}

void check_index(const Distribution& distribution, const Index& index, const char* action) {
  const Index& shape = distribution.shape();
  bool inside = index.size() == shape.size();
  for (std::size_t at = 0; inside && at < shape.size(); ++at) {
    inside = index[at] >= 0 && index[at] < shape[at];
  }
  if (!inside) {
    fail(ErrorCode::kOutOfRange, action, " of element ", describe(index),
         ", which is outside the array of shape ", describe(shape));
  }
}

}  // namespace farside
