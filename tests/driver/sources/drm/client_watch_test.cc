// Finding clients without kernel events, and what a reading says of the way that it took.
#include "driver/sources/drm/client_watch.h"

#include "tests/driver/sources/drm/drm_rig.h"

namespace accelstat {
namespace {

using testing::HasSubstr;

class DrmPolling : public testing::Test, protected DrmRig {
 protected:
  DrmPolling() {
    host.AddProcess(100, 1001);
    device.Read();
  }
};

TEST_F(DrmPolling, AClientThatEndsIsChargedUpToTheLastGlance) {
  host.Hold(100, 3, ClientText(1, 100));
  EXPECT_EQ(device.Read(), (Charged{{"1001", 100}}));
  EXPECT_TRUE(device.last.condition.polled);
  host.Hold(100, 3, ClientText(1, 900));
  device.reader().Glance(false);
  host.EndProcess(100);
  device.reader().Glance(false);
  EXPECT_EQ(device.Read(), (Charged{{"1001", 800}}));
  EXPECT_TRUE(device.last.condition.memory.empty());
  EXPECT_EQ(device.Read(), Charged());
}

TEST_F(DrmPolling, OnlyAWorkingClientIsGlancedAt) {
  EXPECT_FALSE(device.reader().WantsGlance());
  host.Hold(100, 3, ClientText(1, 100));
  device.Read();
  EXPECT_TRUE(device.reader().WantsGlance());
  clock.Pass(3000);
  device.Read();
  EXPECT_FALSE(device.reader().WantsGlance());
  host.Hold(100, 3, ClientText(1, 101));
  device.Read();
  EXPECT_TRUE(device.reader().WantsGlance());
}

TEST_F(DrmPolling, AThreadWithATableOfItsOwnIsCharged) {
  host.Put("proc/100/task/101/fdinfo/3", ClientText(1, 70));
  std::filesystem::create_directory(host.procfs() + "/100/task/101/fd");
  std::filesystem::create_symlink("/dev/dri/renderD128", host.procfs() + "/100/task/101/fd/3");
  EXPECT_EQ(device.Read(), (Charged{{"1001", 70}}));
}

TEST_F(DrmPolling, AUidWithVeryManyClientsDelaysOnlyItself) {
  host.AddProcess(101, 1001);
  host.AddProcess(200, 1002);
  constexpr int kClients = 1100;
  for (int id = 0; id < kClients; ++id) {
    host.Hold(100 + id % 2, id, ClientText(static_cast<uint64_t>(id), 1));
  }
  host.Hold(200, 3, ClientText(5000, 9));
  EXPECT_EQ(device.Read(), (Charged{{"1001", 1024}, {"1002", 9}}));
  EXPECT_THAT(device.notes(), HasSubstr("read in turns"));
  EXPECT_EQ(device.Read(), (Charged{{"1001", kClients - 1024}}));
}

TEST_F(DrmPolling, OfTwoIdsTheKernelsOwnCounts) {
  host.Hold(100, 3, ClientText(1, 10) + "drm-client-id:\t77\n");
  host.Hold(100, 4, ClientText(2, 20) + "drm-client-id:\t77\n");
  EXPECT_EQ(device.Read(), (Charged{{"1001", 30}}));
}

// Hears everything, and has no client.
class QuietEvents final : public NoKernelEvents {
 public:
  QuietEvents() : NoKernelEvents("") {}
  absl::Status hears_clients() const override { return absl::OkStatus(); }
  absl::Status hears_work() const override { return absl::OkStatus(); }
  uint64_t LostOf(const std::set<dev_t>&) const override { return lost; }

  uint64_t lost = 0;
};

struct ListeningRig {
  explicit ListeningRig(const std::string& driver)
      : folder(host.AddDevice("0000:03:00.0", driver)) {}

  FakeHost host;
  std::string folder;
  std::shared_ptr<QuietEvents> events = std::make_shared<QuietEvents>();
  ReadDevice device{host, [this](HostRoots roots) {
                      roots.events = events;
                      return UncachedDrmFinder(roots);
                    }};
};

TEST(DrmEvents, LostEventsAreAGapOnce) {
  ListeningRig rig("amdgpu");
  rig.device.Read();
  EXPECT_FALSE(rig.device.last.condition.polled);
  EXPECT_THAT(rig.device.notes(), HasSubstr("followed by kernel events"));
  rig.events->lost = 3;
  rig.device.Read();
  EXPECT_EQ(rig.device.last.gap.value_or(Gap()).cause, "overflow");
  rig.device.Read();
  EXPECT_FALSE(rig.device.last.gap);
}

TEST(DrmEvents, ADriverOutsideTheSchedulerIsStillPolled) {
  ListeningRig rig("i915");
  rig.device.Read();
  EXPECT_TRUE(rig.device.last.condition.polled);
  EXPECT_THAT(rig.device.notes(), HasSubstr("does not use the kernel's GPU scheduler"));
}

}  // namespace
}  // namespace accelstat
