#include "firmware-sim/workload/import/model_builder.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

TEST(ModelNames, ALongOneKeepsItsEndAndWholeLetters) {
  EXPECT_EQ(EndOfName("a/b/conv", 8), "a/b/conv");
  EXPECT_EQ(EndOfName("a/b/conv", 7), "...conv");
  EXPECT_EQ(EndOfName("éééé", 6), "...é");
}

}  // namespace
}  // namespace accelstat
