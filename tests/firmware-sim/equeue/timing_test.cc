#include "tests/firmware-sim/equeue/programs.h"

namespace accelstat::equeue {
namespace {

TEST(Timing, OrTakesTheFirstAndAndTheLast) {
  const auto after = [](std::string_view op) {
    return CyclesOf(Launch("%a", "%go, %p", Cycles(3)) + Launch("%b", "%go, %q", Cycles(8)) +
                    Line("%s", op, "%a, %b") + Line("", "await", "%s") + Cycles(10));
  };
  EXPECT_EQ(after("control_or"), 13u);
  EXPECT_EQ(after("control_and"), 18u);
}

TEST(Timing, ALaunchDoesNotWaitForOneInsideIt) {
  EXPECT_EQ(CyclesOf(Launch("%a", "%go, %p", Launch("%b", "%go, %q", Cycles(8))) +
                     Line("", "await", "%a") + Cycles(5)),
            8u);
}

TEST(Timing, UsingAResultWaitsForItsLaunch) {
  EXPECT_EQ(CyclesOf(Launch("%r:2", "%go, %p", Cycles(4) + Line("", "return", "%q")) +
                     Launch("%s", "%go, %r#1", Cycles(3))),
            7u);
}

TEST(Timing, AFullQueueBlocksTheIssuer) {
  // Tasks leave the queue at cycles 0, 10 and 20, which makes room for the last three.
  const Report report = Must(RunText(Graph(Repeat(20'003, Launch("%d", "%go, %p", Cycles(10))))));
  EXPECT_EQ(report.executors[0].stats.stalled, 20u);
  EXPECT_EQ(report.cycles, 200'030u);
}

TEST(Timing, PortsSerializeAccesses) {
  const auto two_reads = [](std::string_view memory, std::string_view bank = "") {
    const std::string read = Line("", "read", "%b", bank);
    return CyclesOf(MemoryAndBuffer(memory) + Launch("%x", "%go, %p", read) + read);
  };
  EXPECT_EQ(two_reads(R"(type = "SRAM")"), 0u);
  EXPECT_EQ(two_reads(R"(type = "DRAM")"), 1600u);
  EXPECT_EQ(two_reads(R"(type = "DRAM", banks = 2)"), 400u);
  EXPECT_EQ(two_reads(R"(type = "DRAM", banks = 2)", "bank = 1"), 800u);
  EXPECT_EQ(two_reads(R"(type = "DRAM", banks = 2, ports = 1)"), 800u);
  EXPECT_EQ(two_reads(R"(type = "SRAM", read_cycles = 5, ports = 2)"), 40u);
  EXPECT_EQ(CyclesOf(MemoryAndBuffer(R"(type = "DRAM")") + Line("", "write", "%c0, %b")), 50u);
}

TEST(Timing, ACopyFeedsItsConnection) {
  EXPECT_EQ(CyclesOf(MemoryAndBuffer(R"(type = "SRAM")") +
                     Line("%l", "connection", "", "bandwidth = 16") +
                     Line("%d", "memcpy", "%go, %b, %b, %p, %l") + Line("", "read", "%b, %l")),
            256u / 16);
}

TEST(Timing, LoopsRoundTheirTripsUpAndDoNotOverflow) {
  const auto trips = [](int64_t begin, int64_t end, int64_t step) {
    return CyclesOf(fmt::format(
        "%a = constant {} %b = constant {} %s = constant {}\n"
        "\"scf.for\"(%a, %b, %s) ({{ ^bb0(%i: index): %x = addi %i, %i }}) : () -> ()\n",
        begin, end, step));
  };
  EXPECT_EQ(trips(0, 10, 3), 4u);
  EXPECT_EQ(trips(5, -5, 1), 0u);
  EXPECT_EQ(trips(INT64_MIN, INT64_MAX, INT64_MAX), 3u);
}

TEST(Timing, CarriedSignalsChainTheTrips) {
  EXPECT_EQ(
      CyclesOf(
          "%n = constant 5\n"
          "%last = scf.for %i = %c0 to %n step %c1 iter_args(%s = %go) -> (!equeue.signal) {\n" +
          Launch("%a", "%s, %p", Cycles(2)) + Launch("%b", "%a, %q", Cycles(3)) +
          "scf.yield %b }\n" + Line("", "await", "%last") + Cycles(1)),
      26u);
}

TEST(Space, ASplatShapeHasAllItsSidesAndASinkHasNoLimit) {
  const Report report = Must(
      RunText(Graph(MemoryAndBuffer(R"(type = "SINK")") +
                    Line("", "alloc", "%m", "shape = dense<4> : tensor<3xi64>, data_bit = 32"))));
  EXPECT_EQ(report.memories[0].stats.peak_bits, (8u + 64) * 32);
}

TEST(Space, DoesNotGrowWithTheTrips) {
  const std::string trip =
      Line("%t", "alloc", "%m", "shape = [8], data_bit = 32") +
      Launch("%d, %r", "%go, %p",
             Cycles(1) + Line("", "write", "%c0, %t, %l") + Line("", "return", "%t")) +
      Line("%s", "control_and", "%d, %go") + Line("", "await", "%s") + Line("", "dealloc", "%r");
  const std::string text =
      Graph(MemoryAndBuffer(R"(type = "SRAM")") + Line("%l", "connection", "", "bandwidth = 8") +
            Repeat(50'000, trip));
  EXPECT_EQ(Must(RunText(text, {.max_live_bytes = 16'000})).cycles, 50'000u);
}

}  // namespace
}  // namespace accelstat::equeue
