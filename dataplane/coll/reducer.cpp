#include "coll/reducer.hpp"

#include "kernels/kernels.hpp"

namespace farside {

void Reducer::append(std::byte* left, Bytes right) const {
  using detail::Operator;
  constexpr std::size_t kLeastKernelBytes = 128;
  const Operator built_in = reduction_.built_in;
  if (right.size() >= kLeastKernelBytes && reduction_.number &&
      (built_in == Operator::kSum || built_in == Operator::kMin || built_in == Operator::kMax)) {
    const Kernel kernel = kernel_of({.type = *reduction_.number,
                                     .combine = built_in == Operator::kSum   ? Combine::kSum
                                                : built_in == Operator::kMin ? Combine::kMin
                                                                             : Combine::kMax,
                                     .element_bytes = reduction_.element_bytes});
    return kernel({left, 0, right.data(), 0, right.size(), 1}, nullptr);
  }
  try {
    reduction_.combine(reduction_.operation, left, right.data(), right.size());
  } catch (const std::exception& error) {
    engine_.fail_job(concat("a reduction's operation threw: ", without_signature(error.what())));
  } catch (...) {
    engine_.fail_job("a reduction's operation threw something that is no std::exception");
  }
}

}  // namespace farside
