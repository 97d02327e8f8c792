#include "firmware-sim/device/virtual_run.h"

namespace accelstat {

void RunInVirtualTime(DeviceSim& sim, uint32_t metrics_version, const ReportSink& on_report) {
  Engine& engine = sim.engine();
  bool first = true;
  do {
    const SimTime second = engine.NextEvent() / model::kSecond;
    // Event by event, so that the clock stops at the last one.
    while (engine.NextEvent() != kForever && engine.NextEvent() / model::kSecond == second) {
      engine.Run(engine.NextEvent());
    }
    on_report(
        PackRecords(metrics_version, sim.TakeReport(metrics_version, std::exchange(first, false))));
  } while (engine.NextEvent() != kForever);
}

}  // namespace accelstat
