#include "tests/e2e/harness/harness.h"
#include "tests/support/fake_host.h"

namespace accelstat {
namespace {

TEST(HiddenProcesses, AreToldOfUnlessTheDaemonSeesThem) {
  SKIP_UNLESS_ROOT();
  const FakeHost host;
  host.AddDevice("0000:03:00.0", "i915");
  if (Shell("unshare --mount --pid --fork --mount-proc true").status != 0) {
    GTEST_SKIP() << "needs to mount a procfs";
  }
  // In its pid namespace the daemon meets no process that it may not read, so only hiding counts.
  const auto status_with = [&](const std::string& options, const std::string& user) {
    const TempDir dir;
    const std::string script =
        dir.Write("script", fmt::format(R"(
      mount -t proc -o {0} proc /proc && chmod 777 {3} || exit
      exec 3< <(exec {1}acceld --no-mount --source drm --sysfs {2} --socket {3}/socket)
      read -ru 3 _ && {1}accelctl --socket {3}/socket status)",
                                        options, user, host.sysfs(), dir.path()));
    return Output("unshare --mount --pid --fork --kill-child bash " + script + "; exit");
  };
  const auto says_so = HasSubstr("some processes cannot be read");
  EXPECT_THAT(status_with("hidepid=2", AsUser(5001)), says_so);
  EXPECT_THAT(status_with("hidepid=2", ""), Not(says_so));
}

}  // namespace
}  // namespace accelstat
