#include "driver/host/procfs.h"

#include <fmt/format.h>

#include "tests/support/fake_host.h"
#include "tests/support/process.h"

namespace accelstat {
namespace {

TEST(ProcessOwners, ARootlessContainerIsItsUsersAndNobodyElsesIs) {
  const std::string mine = "/user.slice/user-1540.slice/user@1540.service/c.scope";
  const std::string rootless =
      "         0       1540          1\n         1     100000      65536\n";
  const std::string keep_id = "0 100000 1540\n1540 1540 1\n1541 101540 63996\n";
  const std::string lent = "0 100000 1540\n1540 1540 1\n";
  struct Case {
    const char* what;
    uint32_t uid;
    std::string cgroup, uid_map;
    int32_t billed;
  };
  const FakeHost host;
  for (const auto& [what, uid, cgroup, uid_map, billed] : std::vector<Case>{
           {"rootless", 100'999, mine, rootless, 1540},
           {"--userns=keep-id", 100'000, mine, keep_id, 1540},
           {"in a session", 100'999, "/user.slice/user-1540.slice/session-4.scope", rootless, 1540},
           {"seen from a pod", 100'999, "/../../.." + mine, rootless, 1540},
           {"sudo", 0, mine, "0 0 4294967295\n", 0},
           {"su", 1600, mine, "0 0 4294967295\n", 1600},
           {"su, then unshare", 1600, mine, "0 1600 1\n", 1600},
           {"su, then a container", 166'535, mine, "0 1600 1\n1 165536 65536\n", 166'535},
           {"root's guest", 100'000, "/lxc/151/ns/init.scope", lent, 100'000},
           {"a user of root's guest", 101'000, "/lxc.payload.a" + mine, lent, 101'000}}) {
    host.AddProcess(400, uid, cgroup);
    host.Put("proc/400/uid_map", uid_map);
    const Procfs procfs(host.procfs());
    EXPECT_EQ(procfs.Identify(400).value().account.uid, billed) << what;
    EXPECT_EQ(procfs.RealUid(400), uid) << what;
  }
}

// The uid that is billed for a real process, in a user namespace that `maker` has made.
int32_t BilledInNamespaceOf(uid_t maker) {
  const TempDir dir;
  Output("mkfifo -m 666 " + dir / "mapped");
  Process inside(fmt::format(
      "exec {}unshare --user --keep-caps sh -c 'echo made; read _ < {}; exec setpriv --reuid 1000 "
      "sh -c \"echo changed; exec sleep infinity\"'",
      maker == 0 ? "" : AsUser(maker), dir / "mapped"));
  inside.WaitForOutput("made");
  Output(fmt::format("echo 0 99999 65536 > /proc/{}/uid_map; echo > {}", inside.pid(),
                     dir / "mapped"));
  inside.WaitForOutput("changed");
  EXPECT_EQ(Procfs().RealUid(inside.pid()), 100'999u);
  return Procfs().Identify(inside.pid()).value().account.uid;
}

TEST(ProcessOwners, TheKernelSaysWhoMadeANamespace) {
  SKIP_UNLESS_ROOT();
  if (Shell(AsUser(1540) + "unshare --user true").status != 0) {
    GTEST_SKIP() << "needs user namespaces";
  }
  EXPECT_EQ(BilledInNamespaceOf(1540), 1540);
  EXPECT_EQ(BilledInNamespaceOf(0), 100'999);
}

TEST(HiddenProcesses, AStandInNeedsNoProcess1) {
  const FakeHost host;
  EXPECT_FALSE(Procfs(host.procfs()).HidesProcesses());
}

}  // namespace
}  // namespace accelstat
