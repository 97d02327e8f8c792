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
}

}  // namespace accelstat
