#include "driver/runtime/budget.h"

#include "tests/support/files.h"

namespace accelstat {
namespace {

using std::chrono::microseconds;

TEST(Budget, LeasesAddUpAndAreGivenBack) {
  Budgets budgets;
  const std::shared_ptr<Budget> budget = budgets.Of(7);
  Lease most = Must(budget->Take({limit::kBytes - 10}));
  EXPECT_THAT(ErrorOf(budgets.Of(7)->Take({11})), testing::HasSubstr("uid 7 is over its budget"));
  EXPECT_TRUE(budgets.Of(8)->Take({11}).ok());
  most = Must(budget->Take({10}));
  EXPECT_EQ(budget->bytes(), 10u);
  most.SetBytes(3);
  EXPECT_EQ(budget->bytes(), 3u);
  most = {};
  EXPECT_EQ(budget->bytes(), 0u);
}

TEST(Budget, SharedDataIsPaidForOnce) {
  const auto budget = std::make_shared<Budget>(7);
  const int one = 0, other = 0;
  std::vector leases = {Must(budget->Share(&one, 100)), Must(budget->Share(&one, 100)),
                        Must(budget->Share(&other, 5))};
  EXPECT_EQ(budget->bytes(), 105u);
  leases.erase(leases.begin());
  EXPECT_EQ(budget->bytes(), 105u);
  leases.clear();
  EXPECT_EQ(budget->bytes(), 0u);
}

TEST(Budget, AWaiterIsWokenWhenHalfOfItsDevicesCountIsFree) {
  const auto budget = std::make_shared<Budget>(7);
  std::vector<Lease> commands;
  while (!budget->Spent(Item::kCommand, 1)) {
    commands.push_back(budget->Overdraw({.item = Item::kCommand, .device = 1}));
  }
  EXPECT_EQ(commands.size(), 2048u);
  EXPECT_FALSE(budget->Spent(Item::kCommand, 0));
  int woken = 0;
  budget->WhenFree(Item::kCommand, 1, [&woken] { ++woken; });
  commands.resize(1025);
  EXPECT_EQ(woken, 0);
  commands.clear();
  EXPECT_EQ(woken, 1);
}

TEST(Budget, AWholeTurnIsFollowedByThreeTimesItsRest) {
  Budget budget(7);
  const Clock::time_point start = Clock::time_point() + std::chrono::hours(1);
  budget.ChargeTime(start, start + microseconds(200), limit::kRestFactor);
  EXPECT_TRUE(budget.HasTurn(start + microseconds(200)));
  budget.ChargeTime(start + microseconds(200), start + microseconds(300), limit::kRestFactor);
  EXPECT_FALSE(budget.HasTurn(start + microseconds(300)));
  EXPECT_EQ(budget.rested_at(), start + microseconds(300 + 900));
}

}  // namespace
}  // namespace accelstat
