#include "firmware-sim/equeue/run.h"
#include "tools/accelctl/long_table.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/sim.h"

namespace accelstat {

namespace {

uint64_t WholeBytes(uint64_t bits) { return (bits + 7) / 8; }

double BusyPercent(const Executor::Stats& stats, SimTime cycles) {
  return cycles == 0 ? 0 : 100 * static_cast<double>(stats.busy) / static_cast<double>(cycles);
}

// A memory or a connection. `limit` is the value of its last member, `limit_key`.
template <typename Row>
JsonValue TrafficJson(const Row& row, const char* limit_key, JsonValue limit) {
  return {{"name", row.name},
          {"type", row.type},
          {"read_bytes", WholeBytes(row.stats.read_bits)},
          {"written_bytes", WholeBytes(row.stats.written_bits)},
          {"peak_bytes", WholeBytes(row.stats.peak_bits)},
          {limit_key, std::move(limit)}};
}

void PrintProgramJson(const equeue::Report& report) {
  const auto executor = [&report](const auto& row) -> JsonValue {
    return {{"name", row.name},
            {"type", row.type},
            {"tasks", row.stats.tasks},
            {"busy_cycles", row.stats.busy},
            {"stall_cycles", row.stats.stalled},
            {"utilization_percent", BusyPercent(row.stats, report.cycles)}};
  };
  const auto memory = [](const auto& row) {
    return TrafficJson(row, "capacity_bytes",
                       JsonIf(row.limit_bits.has_value(), WholeBytes(row.limit_bits.value_or(0))));
  };
  const auto connection = [](const auto& row) {
    return TrafficJson(row, "bits_per_cycle", row.limit_bits.value_or(0));
  };
  LongJson()
      .Add({{"total_cycles", report.cycles}})
      .AddArray("executors", report.executors, executor)
      .AddArray("memories", report.memories, memory)
      .AddArray("connections", report.connections, connection)
      .End();
}

template <typename Rows>
void PrintTraffic(const Rows& rows, const char* kind, const char* limit, uint64_t bits_per_unit) {
  if (rows.empty()) return;
  fmt::print("\n");
  LongTable table("llrrrr", {kind, "TYPE", "BYTES READ", "BYTES WRITTEN", "PEAK BYTES", limit});
  for (const auto& [name, type, stats, bits, word_bits] : rows) {
    table.Add({name, type, std::to_string(WholeBytes(stats.read_bits)),
               std::to_string(WholeBytes(stats.written_bits)),
               std::to_string(WholeBytes(stats.peak_bits)),
               bits ? std::to_string((*bits + bits_per_unit - 1) / bits_per_unit) : "-"});
  }
  table.Print();
}

void PrintProgramTables(const std::string& file, const equeue::Report& report) {
  fmt::print("{}: {} cycles\n\n", file, report.cycles);
  LongTable table("llrrrr", {"EXECUTOR", "TYPE", "TASKS", "BUSY", "STALLED", "UTILIZATION"});
  for (const auto& row : report.executors) {
    table.Add({row.name, row.type, std::to_string(row.stats.tasks), std::to_string(row.stats.busy),
               std::to_string(row.stats.stalled),
               fmt::format("{:.1f}%", BusyPercent(row.stats, report.cycles))});
  }
  table.Print();
  PrintTraffic(report.memories, "MEMORY", "CAPACITY", 8);
  PrintTraffic(report.connections, "CONNECTION", "BITS/CYCLE", 1);
}

absl::StatusOr<equeue::Report> RunWithProgress(const equeue::Program& program, Timeline* timeline) {
  Progress progress;
  equeue::RunOptions options;
  options.timeline = timeline;
  options.progress = [&](SimTime now, uint64_t ops) {
    progress.Show({}, fmt::format("cycle {}, {} ops", now, ops));
  };
  return equeue::RunProgram(program, options);
}

}  // namespace

absl::StatusOr<int> SimulateProgram(const SimArgs& args, bool json, const OpenTimeline& open) {
  ACCEL_ASSIGN(const equeue::Program program, equeue::LoadProgram(args.files[0]));
  ACCEL_ASSIGN(Timeline * timeline, open());
  ACCEL_ASSIGN(const equeue::Report report, RunWithProgress(program, timeline));
  if (json) {
    PrintProgramJson(report);
  } else {
    PrintProgramTables(program.file, report);
  }
  return 0;
}

}  // namespace accelstat
