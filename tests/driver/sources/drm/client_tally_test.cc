// How fdinfo's counters and the kernel's events combine. tools/test-drm has real events.
#include "driver/sources/drm/client_tally.h"

#include <rapidcheck/gtest.h>

#include "tests/driver/sources/read_device.h"

namespace accelstat {
namespace {

std::shared_ptr<const HostProcess> ProcessOf(pid_t pid, int32_t uid) {
  return std::make_shared<HostProcess>(HostProcess{pid, static_cast<uint64_t>(pid), {uid}});
}

// One client, which process 200 of uid 1001 has opened while the daemon listened.
struct TracedRig {
  // Charges a reading in which the holders' fdinfo has `counter_us`, or cannot be read.
  Charged Read(std::optional<uint64_t> counter_us, uint64_t done_us, uint64_t running_us = 0) {
    traced.done_ns = done_us * 1000;
    traced.running_ns = running_us * 1000;
    Clients clients;
    if (has_events) clients.traced[1] = traced;
    for (const auto& holder : holders) {
      if (counter_us)
        clients.sightings.push_back({holder, *ParseFdinfo(ClientText(1, *counter_us))});
    }
    last = {};
    tally.Charge(clients, std::exchange(first, false), ++now_ns, state, last);
    Charged charged;
    for (const auto& [account, amount] : last.usage) {
      if (amount.time_us > 0) charged[std::to_string(account.uid)] += amount.time_us;
    }
    return charged;
  }
  Charged End(uint64_t done_us) {
    traced.closed = traced.spent = true;
    return Read(std::nullopt, done_us);
  }
  // Events count from 0 again, and the client's first user stands in for its opener.
  void Restart(std::shared_ptr<const HostProcess> user) {
    tally = {};
    traced = {.owner = std::move(user), .has_work = true};
  }

  std::shared_ptr<const HostProcess> opener = ProcessOf(200, 1001);
  std::vector<std::shared_ptr<const HostProcess>> holders = {opener};
  TracedClient traced{.owner = opener, .seen_opened = true, .has_work = true};
  bool has_events = true, first = false;
  uint64_t now_ns = 0;
  ClientTally tally;
  DrmState state;
  Report last;
};

class TracedClientTime : public testing::Test, protected TracedRig {};

TEST_F(TracedClientTime, OneThatNoReadingSawIsChargedAndLeavesNoState) {
  EXPECT_EQ(End(10'000), (Charged{{"1001", 10'000}}));
  EXPECT_EQ(last.engines.at(0).name, "(scheduler)");
  EXPECT_TRUE(state.clients().empty());
}

TEST_F(TracedClientTime, TheCounterDecidesAndEventsSupplyOnlyTheEnd) {
  EXPECT_EQ(Read(900, 1000), (Charged{{"1001", 900}}));
  EXPECT_EQ(Read(1800, 2000), (Charged{{"1001", 900}}));
  EXPECT_EQ(Read(1800, 2000), Charged());
  EXPECT_EQ(End(2300), (Charged{{"1001", 300}}));
}

TEST_F(TracedClientTime, AnOldSurplusOfTheEventsIsNotChargedAtTheEnd) {
  EXPECT_EQ(Read(250, 1000), (Charged{{"1001", 250}}));
  EXPECT_EQ(Read(1250, 2000), (Charged{{"1001", 1000}}));
  EXPECT_EQ(End(2100), (Charged{{"1001", 100}}));
}

TEST_F(TracedClientTime, WhereFirmwareSchedulesWaitingForOthersIsNotCharged) {
  tally.set_quirks(QuirksOf("panthor"));
  traced.serial_ns = 300'000;
  EXPECT_EQ(End(1200), (Charged{{"1001", 300}}));
}

TEST_F(TracedClientTime, RunningWorkThatTheCounterHasShownIsNotChargedAgain) {
  EXPECT_EQ(Read(700, 0, 710), (Charged{{"1001", 700}}));
  traced.closed = true;
  EXPECT_EQ(Read(std::nullopt, 0, 1700), Charged());
  EXPECT_TRUE(last.processes.at(0).left_work);
  EXPECT_EQ(End(2000), (Charged{{"1001", 1300}}));
}

TEST_F(TracedClientTime, WhatEventsChargedWhileItWasOutOfSightComesOffTheCounterAfterARestart) {
  EXPECT_EQ(Read(100, 100), (Charged{{"1001", 100}}));
  EXPECT_EQ(Read(std::nullopt, 400), (Charged{{"1001", 300}}));
  Restart(opener);
  EXPECT_EQ(Read(1000, 50), (Charged{{"1001", 600}}));
  EXPECT_EQ(End(80), (Charged{{"1001", 30}}));
}

TEST_F(TracedClientTime, TimeFromBeforeTheFirstStartIsNotCharged) {
  Restart(opener);
  first = true;
  EXPECT_EQ(Read(9000, 20), Charged());
  EXPECT_EQ(End(70), (Charged{{"1001", 50}}));
}

TEST_F(TracedClientTime, ANewClientWithASavedIdCountsFromZero) {
  Read(5000, 5000);
  Restart(ProcessOf(300, 1002));
  traced.seen_opened = true;
  holders = {traced.owner};
  EXPECT_EQ(Read(40, 40), (Charged{{"1002", 40}}));
}

TEST_F(TracedClientTime, TheOpenerPaysWhoeverHoldsItAlsoAfterARestart) {
  const auto older = ProcessOf(100, 1002);
  holders = {older, opener};
  EXPECT_EQ(Read(10, 10), (Charged{{"1001", 10}}));
  holders = {older};
  EXPECT_EQ(Read(30, 30), (Charged{{"1001", 20}}));
  Restart(older);
  EXPECT_EQ(Read(60, 5), (Charged{{"1001", 30}}));
  has_events = false;
  tally = {};
  EXPECT_EQ(Read(100, 0), (Charged{{"1001", 40}}));
}

TEST_F(TracedClientTime, WhatRootOpensForAUserIsTheUsersOutsideTheSchedulerToo) {
  traced.owner = ProcessOf(1, 0);
  traced.has_work = false;
  holders = {traced.owner, opener};
  EXPECT_EQ(Read(25, 0), (Charged{{"1001", 25}}));
  EXPECT_EQ(tally.uses_scheduler(), false);
}

RC_GTEST_PROP(TracedClientProperty, AnyReadingsAddUpToTheTrueTime, ()) {
  TracedRig rig;
  const bool counts_running_work = *rc::gen::arbitrary<bool>();
  uint64_t done_us = 0, running_us = 0, charged_us = 0;
  for (int step = *rc::gen::inRange(0, 30); step > 0; --step) {
    running_us += *rc::gen::inRange<uint64_t>(0, 1000);
    if (*rc::gen::arbitrary<bool>()) done_us += std::exchange(running_us, 0);
    std::optional<uint64_t> counter_us = done_us + (counts_running_work ? running_us : 0);
    if (*rc::gen::arbitrary<bool>()) counter_us.reset();
    charged_us += rig.Read(counter_us, done_us, running_us)["1001"];
    RC_ASSERT(charged_us <= done_us + running_us);
  }
  RC_ASSERT(charged_us + rig.End(done_us + running_us)["1001"] == done_us + running_us);
}

}  // namespace
}  // namespace accelstat
