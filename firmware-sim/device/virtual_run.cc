#include "firmware-sim/device/virtual_run.h"

namespace accelstat {

void RunInVirtualTime(DeviceSim& sim, uint32_t metrics_version, SimTime period,
                      const ReportSink& on_report) {
  Engine& engine = sim.engine();
  bool first = true;
  do {
    const SimTime window = engine.NextEvent() / period;
    // Event by event, so that the clock stops at the last one.
    while (engine.NextEvent() != kForever && engine.NextEvent() / period == window) {
      engine.Run(engine.NextEvent());
    }
    on_report(
        PackRecords(metrics_version, sim.TakeReport(metrics_version, std::exchange(first, false))));
  } while (engine.NextEvent() != kForever);
}

}  // namespace accelstat
