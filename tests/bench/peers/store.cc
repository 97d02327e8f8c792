#include <filesystem>

#include "tests/bench/peers/measure.h"
#include "tests/daemon/store/version_2_year.h"
#include "tests/support/fake_host.h"

namespace accelstat {
namespace {

// The GPUs of a Version2Year, idle.
struct EightGpus {
  EightGpus() {
    for (size_t gpu = 0; gpu < Version2Year::kGpus; ++gpu) {
      host.AddDevice(Version2Year::IdOf(gpu), "amdgpu", fmt::format("renderD{}", 128 + gpu));
    }
  }
  std::string Args(const TempDir& state) const {
    return fmt::format("--no-mount --source drm --sysfs {} --procfs {} --state {}", host.sysfs(),
                       host.procfs(), state.path());
  }

  FakeHost host;
};

// From its exec to its `ready` line, read from a pipe: polling for the line would be too coarse.
double StartNs(const std::string& args) {
  const TempDir dir;
  Process start(
      fmt::format("began=${{EPOCHREALTIME/.}}; exec 3< <(exec acceld --socket {} {}); read -ru 3; "
                  "echo $((${{EPOCHREALTIME/.}} - began))000; kill $!; wait $!",
                  dir / "socket", args));
  start.Wait(std::chrono::minutes(10));  // The first start migrates.
  return std::stod(start.out());
}

double PeakMb(const TestDaemon& daemon) {
  return static_cast<double>(ProcStatus(daemon.process().pid(), "VmHWM")) * 1024 / 1e6;
}

void CompareMemory(const std::string& work, double ours_mb, double empty_mb) {
  PrintRow(work, fmt::format("{:.1f} MB", ours_mb), fmt::format("empty: {:.1f} MB", empty_mb),
           ours_mb / empty_mb, "x", AtMost(2));
}

// $ACCEL_RELEASED_BIN has the programs of the last release, which kept its history in memory.
void CompareMonth(const EightGpus& gpus, const TestDaemon& daemon) {
  const char* released = std::getenv("ACCEL_RELEASED_BIN");
  if (released == nullptr) return;
  const TempDir state;
  Version2Year().Write(state / "state.db");
  const TestDaemon old(gpus.Args(state), fmt::format("env PATH={}", released));
  for (const std::string form : {"--csv", "--json"}) {
    const std::string month =
        "report --per job --since 2025-02 --until 2025-03 --tz Europe/Berlin " + form +
        " >/dev/null";
    const std::vector<Figure> each =
        Interleave({[&] { Output(daemon.Ctl(month)); },
                    [&] { Output(fmt::format("{}/{}", released, old.Ctl(month))); }},
                   7, 1);
    Compare(fmt::format("a month per job from that year, `{}`", form), each[0], "the last release",
            each[1], AtMost(1));
  }
}

}  // namespace

void BenchStore() {
  const EightGpus gpus;
  for (const int64_t jobs : {500'000, 5'000'000}) {
    const TempDir full, empty;
    Version2Year{.jobs = jobs}.Write(full / "state.db");
    for (const TempDir* state : {&full, &empty}) StartNs(gpus.Args(*state));  // This migrates it.

    std::vector<std::vector<double>> with_year, with_none;
    for (int round = 0; round < 21; ++round) {
      with_year.push_back({StartNs(gpus.Args(full))});
      with_none.push_back({StartNs(gpus.Args(empty))});
    }
    Compare(fmt::format("a start with a year of {} jobs, in {} MB", jobs,
                        std::filesystem::file_size(full / "state.db") / 1'000'000),
            Figure::Of(with_year), "empty", Figure::Of(with_none), AtMost(2));

    const TestDaemon daemon(gpus.Args(full)), beside(gpus.Args(empty));
    CompareMemory("its peak memory", PeakMb(daemon), PeakMb(beside));
    Output(daemon.Ctl("backup - >/dev/null"));
    CompareMemory("the same after a backup", PeakMb(daemon), PeakMb(beside));
    if (jobs == 500'000) CompareMonth(gpus, daemon);
  }
}

}  // namespace accelstat
