// What test_skips.py shows to CI's check. CTest does not know of it.

#include <gtest/gtest.h>

TEST(Skipping, Skips) { GTEST_SKIP() << "no time"; }
