#include "driver/ledger/hold_split.h"

#include <rapidcheck/gtest.h>

#include <map>
#include <set>

namespace accelstat {
namespace {

std::map<int32_t, Amount> SplitOverTenSeconds(std::vector<Hold> holds,
                                              std::vector<Allocation> allocations = {}) {
  Report report{.condition = {.simulated_ns = 20'000'000'000}, .holds = std::move(holds)};
  HoldSplit split;
  split.allocations() = std::move(allocations);
  split.Split(10'000'000'000, {0, 10'000'000}, report);
  std::map<int32_t, Amount> amounts;
  for (const Usage& usage : report.usage) amounts[usage.account.uid] += usage.amount;
  return amounts;
}

TEST(HoldSplit, AJobsProcessesCountOnceAndTheirMemoryAddsUp) {
  const auto amounts = SplitOverTenSeconds({{{1, "slurm:1"}, 0, kStillHeld, 3 << 20},
                                            {{1, "slurm:1"}, 16'000'000'000, kStillHeld, 1 << 20}},
                                           {{{2, "slurm:2"}, 8'000'000}});
  EXPECT_EQ(amounts.at(1), (Amount{0, 0, 10'000'000, 9'000'000, 3 * 10 + 4, 4 << 20}));
  EXPECT_EQ(amounts.at(2), (Amount{0, 0, 2'000'000, 1'000'000}));
}

TEST(HoldSplit, AJobThatEndedEarlyInALongReportIsDatedToItsOwnTime) {
  Report report{.condition = {.simulated_ns = 20'000'000'000}};
  HoldSplit split;
  split.allocations() = {{{2, "slurm:2"}, 101'000'000, 103'000'000}};
  split.Split(10'000'000'000, {100'000'000, 110'000'000}, report);
  const Interval stay = report.stays.at({2, "slurm:2"});
  EXPECT_EQ(std::pair(stay.start_us, stay.end_us), std::pair(101'000'000L, 103'000'000L));
  EXPECT_TRUE(split.allocations().empty());
}

RC_GTEST_PROP(HoldSplit, SharesAreThoseOfCountingEachSecond, ()) {
  std::vector<Hold> holds(*rc::gen::inRange<size_t>(1, 12));
  std::map<uint64_t, std::set<int32_t>> holders;
  for (Hold& hold : holds) {
    const uint64_t from = *rc::gen::inRange<uint64_t>(10, 20),
                   until = *rc::gen::inRange<uint64_t>(from + 1, 21);
    hold = {{*rc::gen::inRange(1, 8)}, from * 1'000'000'000, until * 1'000'000'000};
    for (uint64_t second = from; second < until; ++second) holders[second].insert(hold.account.uid);
  }
  uint64_t all_us = 0;
  for (const auto& [uid, amount] : SplitOverTenSeconds(holds)) {
    double held_us = 0, share_us = 0;
    for (const auto& [second, uids] : holders) {
      held_us += uids.contains(uid) ? 1e6 : 0;
      share_us += uids.contains(uid) ? 1e6 / static_cast<double>(uids.size()) : 0;
    }
    RC_ASSERT(static_cast<double>(amount.held_us) == held_us);
    RC_ASSERT(std::abs(static_cast<double>(amount.held_share_us) - share_us) <= 1);
    all_us += amount.held_share_us;
  }
  RC_ASSERT(all_us == holders.size() * 1'000'000);
}

}  // namespace
}  // namespace accelstat
