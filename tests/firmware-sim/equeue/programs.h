// Short ways to write synthetic programs.
#pragma once

#include <algorithm>

#include "firmware-sim/equeue/run.h"
#include "tests/support/files.h"

namespace accelstat::equeue {

// One line in the generic form. Types mean nothing, so all ops get the same.
inline std::string Line(std::string_view results, std::string_view op,
                        std::string_view operands = "", std::string_view attributes = "") {
  return fmt::format("{}{}\"equeue.{}\"({}) {{{}}} : () -> ()\n", results,
                     results.empty() ? "" : " = ", op, operands, attributes);
}

inline std::string Launch(std::string_view results, std::string_view operands,
                          std::string_view body) {
  return fmt::format("{} = \"equeue.launch\"({}) ({{\n{}}}) : () -> ()\n", results, operands, body);
}

inline std::string Repeat(int64_t trips, std::string_view body) {
  static int loops = 0;
  return fmt::format("%n{0} = constant {1} scf.for %i = %c0 to %n{0} step %c1 {{\n{2}}}\n", ++loops,
                     trips, body);
}

inline std::string Cycles(int64_t count) { return Repeat(count, Line("", "unkOp")); }

// %m, of 16 words, and the buffer %b, of 8.
inline std::string MemoryAndBuffer(std::string_view attributes) {
  return Line("%m", "create_mem", "", fmt::format("shape = [16], data_bit = 32, {}", attributes)) +
         Line("%b", "alloc", "%m", "shape = [8], data_bit = 32");
}

// The body starts on line 2, and can use %c0, %c1, the signal %go and the processors %p and %q.
inline std::string Graph(std::string_view body) {
  std::string head = "func @graph() { %c0 = constant 0 %c1 = constant 1 " +
                     Line("%go", "control_start") + Line("%p", "create_proc") +
                     Line("%q", "create_proc");
  std::replace(head.begin(), head.end(), '\n', ' ');
  return fmt::format("{}\n{}}}\n", head, body);
}

inline absl::StatusOr<Report> RunText(std::string_view text, const RunOptions& options = {}) {
  ACCEL_ASSIGN(const Program program, ParseProgram(text, "t.mlir"));
  return RunProgram(program, options);
}

inline SimTime CyclesOf(std::string_view body) { return Must(RunText(Graph(body))).cycles; }

}  // namespace accelstat::equeue
