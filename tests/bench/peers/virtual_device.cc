#include "accelstat/virtual_device.h"

#include "tests/bench/peers/measure.h"
#include "tools/client/testing/child_program.h"

namespace accelstat {
namespace {

template <typename Network>
void StartRunAndStop(const Network& network) {
  VirtualDevice device = Must(VirtualDevice::Start());
  Must(device.Run(network));
  Must(device.Stop());
}

// Started in the same way as the daemon, with no shell.
void AskForVersion() {
  ChildProgram acceld;
  Must(acceld.Start("acceld", {"--version"}));
  Must(acceld.Finish(std::nullopt));
}

// Jobs of 20 to 45 minutes on 8 GPUs, so that some follow each other and some overlap.
void StateAdvanceAndBillAMonth() {
  using std::chrono::seconds;
  constexpr uint32_t kGpus = 8, kJobs = 10'000;
  constexpr seconds kMonth = std::chrono::days(30);
  VirtualDevice device =
      Must(VirtualDevice::Start({.devices = kGpus, .clock = "2026-03-01", .gpu = "h100"}));
  std::map<std::string, uint64_t> busy_us, billed_us;
  for (uint32_t job = 0; job < kJobs; ++job) {
    const seconds length(1200 + job * 7919 % 1500);
    const uint32_t percent = 1 + job % 50;
    const std::string name = fmt::format("slurm:{}", job);
    Must(device.Use({.uid = 1000 + job % 40,
                     .job = name,
                     .busy = percent / 100.0,
                     .memory_bytes = 1 << 30,
                     .start = (kMonth - seconds(2700)) * job / kJobs,
                     .duration = length,
                     .device = job % kGpus}));
    busy_us[name] = static_cast<uint64_t>(length.count()) * 10'000 * percent;
  }
  Must(device.Advance(kMonth));
  accel::v1::HistoryRequest query;
  query.set_per_job(true);
  const accel::v1::History bill = Must(device.Report(query));
  for (const accel::v1::HistoryRow& row : bill.rows()) billed_us[row.job()] = row.time_us();
  if (billed_us != busy_us) throw std::runtime_error("the month's bill is not exact");
  Must(device.Stop());
}

}  // namespace

void BenchVirtualDevice() {
  setenv("ACCEL_BIN", ProgramPath("").c_str(), 1);
  const std::vector<Figure> figures = Interleave(
      {AskForVersion, [] { StartRunAndStop(OneLayer()); }, [] { StartRunAndStop("mobilenet"); }},
      20, 5);
  Compare("start a `VirtualDevice`, run a job, stop it", figures[1], "`acceld --version`",
          figures[0], AtMost(5));
  Compare("the same with a network by name, which `accelctl` reads", figures[2],
          "`acceld --version`", figures[0], AtMost(5));
  const std::vector<Figure> month = Interleave(
      {[] { Must(Must(VirtualDevice::Start()).Stop()); }, StateAdvanceAndBillAMonth}, 7, 2);
  Compare("state, advance and bill a month of 8 GPUs and 10,000 jobs", month[1],
          "an empty `VirtualDevice`", month[0], AtMost(100));
}

}  // namespace accelstat
