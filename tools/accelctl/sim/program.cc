#include "firmware-sim/equeue/run.h"
#include "proto/formats/json.h"
#include "tools/accelctl/long_table.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/sim.h"

namespace accelstat {

namespace {

uint64_t WholeBytes(uint64_t bits) { return (bits + 7) / 8; }

double BusyPercent(const Executor::Stats& stats, SimTime cycles) {
  return cycles == 0 ? 0 : 100 * static_cast<double>(stats.busy) / static_cast<double>(cycles);
}

// A member that is an array of objects, which start with the row's name and type.
template <typename Rows, typename Fields>
void PrintRowsJson(std::string_view key, const Rows& rows, const Fields& fields) {
  fmt::print(R"(,"{}":[)", key);
  for (const auto& row : rows) {
    fmt::print(R"({}{{"name":{},"type":{},{}}})", &row == rows.data() ? "" : ",",
               JsonString(row.name), JsonString(row.type), fields(row));
  }
  fmt::print("]");
}

// Networks have the first spelling; programs also keep the second, which they had first.
template <typename Stats>
std::string TrafficJson(const Stats& stats) {
  return fmt::format(R"("read_bytes":{0},"written_bytes":{1},"bytes_read":{0},"bytes_written":{1},)"
                     R"("peak_bytes":{2})",
                     WholeBytes(stats.read_bits), WholeBytes(stats.written_bits),
                     WholeBytes(stats.peak_bits));
}

void PrintProgramJson(const equeue::Report& report) {
  const auto executor = [&](const auto& row) {
    return fmt::format(R"("tasks":{},"busy_cycles":{},"stall_cycles":{},"utilization_percent":{})",
                       row.stats.tasks, row.stats.busy, row.stats.stalled,
                       BusyPercent(row.stats, report.cycles));
  };
  const auto memory = [](const auto& row) {
    return fmt::format(R"({},"capacity_bytes":{})", TrafficJson(row.stats),
                       row.limit_bits ? std::to_string(WholeBytes(*row.limit_bits)) : "null");
  };
  const auto connection = [](const auto& row) {
    return fmt::format(R"({},"bits_per_cycle":{})", TrafficJson(row.stats),
                       row.limit_bits.value_or(0));
  };
  fmt::print(R"({{"total_cycles":{})", report.cycles);
  PrintRowsJson("executors", report.executors, executor);
  PrintRowsJson("memories", report.memories, memory);
  PrintRowsJson("connections", report.connections, connection);
  fmt::print("}}\n");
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
  ACCEL_ASSIGN(const equeue::Program program, equeue::LoadProgram(args.file));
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
