#include <sys/socket.h>
#include <sys/un.h>

#include "proto/base/text.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

// Another project, built as docs/guide/install.md says. Returns the command that builds and runs
// it.
std::string Consumer(const TempDir& dir, size_t cmake_block, const std::string& options = "") {
  dir.Write("CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)\nproject(other CXX)\nadd_executable(my_test "
            "main.cc)\n" +
                CodeBlocks("docs/guide/install.md", "cmake").at(cmake_block) +
                "target_link_libraries(my_test PRIVATE accelstat::client accelstat::testing)\n");
  dir.Write("main.cc", R"(
    #include <accelstat/context.h>
    #include <accelstat/replay.h>
    #include <accelstat/virtual_device.h>
    #include <cstdio>
    int main() {
      const uint32_t buffer[] = {1, 20, 3, 0, 2, 41, 0};  // Synthetic, v1: counter 2 grows by 41.
      auto replay = accelstat::Replay::Create().value();
      if (!replay.AddBuffer(buffer, sizeof buffer).ok() || accelstat::Client::Connect("/").ok()) return 1;
      auto accel = accelstat::VirtualDevice::Start().value();
      if (!accel.Run("mobilenet").ok()) return 1;
      std::printf("replayed %s", replay.Read("inference_count")->c_str());
    })");
  const bool installed =
      CodeBlocks("docs/guide/install.md", "cmake").at(cmake_block).find("find_package") !=
      std::string::npos;
  return fmt::format(
      "cmake -S {0} -B {0}/b -G Ninja {1} && cmake --build {0}/b -j2 && {2}{0}/b/my_test",
      dir.path(), options, installed ? "env -u ACCEL_BIN PATH=/nowhere " : "");
}

// Builds take longer than Shell waits.
Outcome Patiently(const std::string& command) {
  Process process(command);
  const int status = process.Wait(std::chrono::minutes(9));
  return {status, process.out(), process.err()};
}

// The package is really installed, but into overlays that end with the mount namespace.
TEST(Package, InstallsAndWorksWithTheCheckoutOutOfReach) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  const TempDir dir, project;
  const std::string script =
      dir.Write("script", fmt::format(R"(
    cd {0}
    cpack --config {1} -B deb >&2
    mkdir layers; mount -t tmpfs none layers
    for top in usr etc var; do
      mkdir layers/$top layers/$top.work
      mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
    done
    for hidden in /mnt /run {2} {3}; do [ ! -d "$hidden" ] || mount -t tmpfs none "$hidden"; done
    export PATH=/usr/sbin:/usr/bin:/sbin:/bin
    dpkg --no-triggers --path-include='*' -i deb/*.deb >&2
    dpkg-query -Wf '${{Depends}}\n' accelstat
    dpkg -L accelstat

    coproc daemon {{ exec acceld --speed 0 --scenario /usr/share/accelstat/scenarios/many-uids.toml; }}
    trap 'kill $daemon_PID; wait' EXIT
    read -r ready <&"${{daemon[0]}}"
    accelctl advance 10s
    printf 'inferences '; cat /mnt/accel/usage/inference_count
    {4}

    # The package's scripts meet a systemctl that only says what it is asked.
    mkdir -p /run/systemd/system
    rm -f /usr/sbin/policy-rc.d /usr/bin/systemctl
    printf '#!/bin/sh\necho systemctl "$@" >>/run/asked\n' >/usr/bin/systemctl
    chmod +x /usr/bin/systemctl
    dpkg --no-triggers --remove accelstat >&2
    cat /run/asked)",
                                      dir.path(), ShellQuote(ProgramPath("../CPackConfig.cmake")),
                                      ShellQuote(ProgramPath("")), ShellQuote(SourcePath("")),
                                      Consumer(project, 0)));
  const Outcome outcome = Patiently("unshare -m bash -e " + script);
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  for (const char* expected :
       {"libfuse3-", "libsqlite3-0", "/usr/include/accel/v1/accel.proto",
        "/usr/share/man/man1/accelctl.1", "/usr/share/bash-completion/completions/acceld",
        "/usr/lib/systemd/system/acceld.service", "/usr/share/accelstat/prometheus/alerts.yml",
        "/usr/share/doc/accelstat/copyright", "inferences 5000\n", "replayed 41\n"}) {
    EXPECT_THAT(outcome.out, HasSubstr(expected));
  }
  EXPECT_THAT(outcome.out, testing::ContainsRegex("systemctl [^\n]*stop acceld.service\n"));
}

// What a user's plain `cmake` plans, where clang cannot compile BPF and libbpf is not found.
TEST(Package, AUsersBuildNeedsNoBpfToolchainAndToleratesWarnings) {
  const TempDir dir;
  const std::string pkg_config = dir.Write("pkg-config", R"(#!/bin/sh
    case "$*" in *libbpf*) exit 1 ;; esac
    exec pkg-config "$@")");
  const Outcome outcome = Patiently(fmt::format(
      "chmod +x {2} && cmake -S {0} -B {1} -G Ninja -DACCEL_TESTS=OFF -DBPF_CLANG=/bin/false "
      "-DPKG_CONFIG_EXECUTABLE={2} -DACCEL_PCH=OFF && "
      "ninja -C {1} tools/accelctl/CMakeFiles/accel_commands.dir/snoop/absent/snooper.cc.o",
      ShellQuote(SourcePath("")), dir / "b", pkg_config));
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("(libbpf-dev)"), HasSubstr("(clang)")));
  const std::string plan = Output("ninja -C " + dir / "b" + " -t commands");
  EXPECT_THAT(plan, HasSubstr("-o bin/accelctl"));
  for (const char* unwanted : {"-Werror", "snoop.bpf.c", "libbpf.so", "libbpf/snooper.cc"}) {
    EXPECT_EQ(plan.find(unwanted), std::string::npos) << unwanted;
  }
}

// systemd deletes a RuntimeDirectory when the unit fails, even if another daemon is serving there.
TEST(Package, AFailedStartLeavesARunningDaemonItsSocket) {
  EXPECT_THAT(Slurp(SourcePath("tools/packaging/acceld.service")),
              Not(HasSubstr("\nRuntimeDirectory=")));
  const TestDaemon running("--no-mount --idle");
  EXPECT_EQ(Shell("acceld --no-mount --socket " + running.socket()).status, 1);
  EXPECT_EQ(running.Number("inference_count"), 0u);
}

TEST(Package, TheUnitOutlastsASlowBootAndMayMakeDeviceNodes) {
  const std::string unit = Slurp(SourcePath("tools/packaging/acceld.service"));
  const size_t service = unit.find("\n[Service]\n");
  EXPECT_THAT(unit.substr(0, service), testing::AllOf(HasSubstr("\nAfter=nss-user-lookup.target\n"),
                                                      HasSubstr("\nStartLimitIntervalSec=0\n")));
  EXPECT_THAT(unit.substr(service),
              testing::AllOf(HasSubstr("\nCapabilityBoundingSet=CAP_MKNOD\n"),
                             Not(testing::ContainsRegex("\n(PrivateDevices|Device[A-Za-z]+)="))));
}

TEST(Package, BuildsThroughFetchContent) {
  const Outcome head = Shell("git -C " + ShellQuote(SourcePath("")) + " rev-parse HEAD");
  if (head.status != 0) GTEST_SKIP() << "needs a git checkout";
  const TempDir project;
  // With clang, as a user may; it also takes half of GCC's time.
  const Outcome outcome = Patiently(
      Consumer(project, 1,
               fmt::format("-DCMAKE_CXX_COMPILER=clang++ "
                           "-DACCELSTAT_URL={} -DACCELSTAT_TAG={} -DACCEL_WERROR=$ACCEL_WERROR",
                           ShellQuote("file://" + SourcePath("")), Trim(head.out))));
  EXPECT_THAT(outcome.out, testing::EndsWith("replayed 41\n")) << outcome.err;
}

TEST(Package, TestDistributionLeavesAFolderThatIsNotItsOwn) {
  SKIP_UNLESS_ROOT();
  const TempDir dir;
  const std::string notes = dir.Write("notes", "mine");
  const std::string script =
      fmt::format("{} --mirror file://{} --root {} ",
                  ShellQuote(SourcePath("tools/test-distribution")), dir / "none", dir.path());
  EXPECT_EQ(Shell(script).status, 2);
  EXPECT_THAT(Shell(script + "trixie").err, HasSubstr("neither empty nor a root of trixie"));
  EXPECT_EQ(Output("find " + dir.path() + " -mindepth 1"), notes + "\n");
}

TEST(Package, TheDaemonTellsSystemdWhenItServes) {
  const TempDir dir;
  const Fd systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (dir / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const TestDaemon daemon("--no-mount", "env WATCHDOG_USEC=20000 NOTIFY_SOCKET=" + dir / "notify");
  for (const char* expected : {"READY=1", "WATCHDOG=1", "WATCHDOG=1"}) {
    char state[32] = {};
    recv(systemd.get(), state, sizeof state - 1, 0);
    EXPECT_STREQ(state, expected);
  }
}

TEST(Package, BashCompletesCommandsOptionsAndChoices) {
  const auto complete = [](const std::string& words) {
    return Output(
        fmt::format("source {}; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); "
                    "_accelstat; echo ${{COMPREPLY[*]}}",
                    SourcePath("tools/packaging/completion.bash"), words));
  };
  EXPECT_EQ(complete("accelctl --json wa"), "watch wait\n");
  EXPECT_EQ(complete("accelctl watch --int"), "--interval\n");
  EXPECT_EQ(complete("accelctl inject bad"), "bad-size bad-count\n");
  EXPECT_EQ(complete("acceld --chip jan"), "janeiro\n");
  EXPECT_EQ(complete("acceld --mount ''"), "\n");
}

}  // namespace
}  // namespace accelstat
