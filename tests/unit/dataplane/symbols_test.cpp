#include "compat/symbols.hpp"

#include <gtest/gtest.h>

namespace farside::compat {
namespace {

TEST(SourceName, IsAFunctionsNameWithoutItsParameters) {
  EXPECT_EQ(source_name("solve_"), "solve");
  EXPECT_EQ(source_name("_ZN4heat4stepEi.cold"), "heat::step");
  EXPECT_EQ(source_name("_ZN12_GLOBAL__N_14stepEv"), "step");
  EXPECT_EQ(source_name("_ZNSt8functionIFviEE4swapERS1_"), "std::function<void (int)>::swap");
  EXPECT_EQ(source_name("_ZN4GridlsEi"), "Grid::operator<<");
  EXPECT_EQ(source_name("_ZN4GridclEi"), "Grid::operator()");
  EXPECT_EQ(source_name("_ZZ4mainENKUlvE_clEv"), "main::lambda");
}

}  // namespace
}  // namespace farside::compat
