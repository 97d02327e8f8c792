// Grids, affine loops, linalg and the older spellings.
#include <rapidcheck/gtest.h>

#include "firmware-sim/equeue/ir.h"
#include "proto/base/text.h"
#include "tests/firmware-sim/equeue/programs.h"

namespace accelstat::equeue {
namespace {

std::string AffineFor(int64_t trips, std::string_view body) {
  return fmt::format("affine.for %t = 0 to {} {{\n{}}}\n", trips, body);
}

// The last column takes the addition and a cycle for its write beyond the grid: 5 x 2.
TEST(Grids, EachCopyHasItsOwnParts) {
  const Report report = Must(RunText(Slurp(SourcePath("tests/data/equeue/grid.mlir"))));
  EXPECT_EQ(report.cycles, 10u);
  std::map<std::string, uint64_t> words;
  for (const auto& row : report.memories) words[row.name] = row.stats.written_bits / 32;
  EXPECT_THAT(words, testing::SizeIs(1 + 6));
  EXPECT_EQ(words.at("%pes[1,0].mem"), 1u);
  EXPECT_EQ(words.at("%pes[1,2].mem"), 1u + 5);
  EXPECT_EQ(report.memories[0].stats.read_bits, 6u * 32);
}

TEST(Grids, ALaunchBeyondTheEdgeFinishesAtOnce) {
  const auto on = [](int index) {
    return CyclesOf(fmt::format("%g = splat %p : vector<2xi32> %i = constant {}\n", index) +
                    "%e = extract_element %g[%i]\n" + Launch("%d", "%go, %e", Cycles(7)));
  };
  EXPECT_EQ(on(1), 7u);
  EXPECT_EQ(on(2), 0u);
  EXPECT_EQ(on(-1), 0u);
}

TEST(Affine, MapsRoundAsMlirDoes) {
  const auto value = [](std::string_view expression) {
    return CyclesOf(fmt::format(
               "%x = constant -7 affine.for %i = -100 to affine_map<(d0) -> ({})>(%x) {{{}}}",
               expression, Line("", "unkOp"))) -
           100;
  };
  EXPECT_EQ(static_cast<int64_t>(value("d0 floordiv 2")), -4);
  EXPECT_EQ(static_cast<int64_t>(value("d0 ceildiv 2")), -3);
  EXPECT_EQ(value("d0 mod 4"), 1u);
  EXPECT_EQ(value("2 - d0 * 3 - -(1 + 1)"), 25u);
}

TEST(Affine, ApplyIsFreeOnlyAsAnIndex) {
  const std::string apply = "%j = affine.apply affine_map<(d0) -> (d0 + 1)>(%c0)\n";
  EXPECT_EQ(CyclesOf(Repeat(3, apply)), 3u);
  EXPECT_EQ(CyclesOf(AffineFor(3, apply)), 0u);
  EXPECT_EQ(CyclesOf(apply + "%g = splat %p : vector<2xi32> %e = extract_element %g[%j]"), 0u);
}

TEST(Affine, AParallelNestTakesItsSlowestTrip) {
  const std::string nest =
      "%g = splat %p : vector<3x4xi32>\n"
      "affine.parallel (%i) = (0) to (3) { affine.parallel (%j) = (0) to (4) {\n"
      "%e = extract_element %g[%i, %j]\n" +
      Launch("%d", "%go, %e",
             "affine.for %k = 0 to affine_map<(a, b) -> (a + b)>(%i, %j) { %x = addi %k, %k }\n") +
      "}}\n";
  EXPECT_EQ(CyclesOf(nest + Cycles(1)), 2u + 3 + 1);
}

TEST(Affine, ATrillionTripsTakeFewSteps) {
  const Report report = Must(RunText(
      Graph(AffineFor(1'000'000, AffineFor(1'000'000, Line("", "unkOp")))), {.max_steps = 1000}));
  EXPECT_EQ(report.cycles, 1'000'000'000'000u);
  EXPECT_EQ(report.executors[0].stats.busy, report.cycles);
  EXPECT_EQ(report.executors[0].stats.stalled, 0u);
}

// Nests of `@`, which stands for a loop's head.
std::string RandomWork(int depth, int& names) {
  std::string text;
  for (int ops = *rc::gen::inRange(1, 4); ops > 0; --ops) {
    const std::string done = fmt::format("%d{}", ++names);
    const std::string on = *rc::gen::element<std::string>("%go, %p", "%go, %q");
    const std::string plain[] = {Line("", "unkOp"),
                                 Line("", "read", "%b"),
                                 Line("", "read", "%b", "bank = 1"),
                                 Line("", "write", "%c0, %b, %l"),
                                 Line(done, "memcpy", "%go, %b, %b, %q"),
                                 Launch(done, on, Line("", "read", "%b") + Line("", "unkOp")),
                                 Launch(done, on, Line("", "unkOp")) + Line("", "await", done)};
    const size_t kind = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, depth > 0 ? 12 : 7));
    text += kind < 7 ? plain[kind] : "@ {\n" + RandomWork(depth - 1, names) + "}\n";
  }
  return text;
}

// An scf.for runs every trip, so it is the reference.
RC_GTEST_PROP(Affine, SkippingTripsChangesNoFigure, ()) {
  int names = 0;
  const std::string work = "@ {\n" + RandomWork(2, names) + "}\n";
  const std::string head = MemoryAndBuffer(*rc::gen::element<std::string>(
                               R"(type = "SRAM", banks = 2)", R"(type = "DRAM", banks = 2)")) +
                           Line("%l", "connection", "", "bandwidth = 8") + "%n = constant 6\n";
  const auto figures = [&](std::string_view loop) {
    const Report report =
        Must(RunText(Graph(head + JoinEach(Split(work, '@'), loop, std::identity()))));
    std::vector<uint64_t> all = {report.cycles, report.memories[0].stats.read_bits,
                                 report.memories[0].stats.written_bits,
                                 report.connections[0].stats.written_bits};
    for (const auto& row : report.executors) {
      all.insert(all.end(), {row.stats.tasks, row.stats.busy, row.stats.stalled});
    }
    return all;
  };
  RC_ASSERT(figures("affine.for %t = 0 to 6") == figures("scf.for %t = %c0 to %n step %c1"));
}

TEST(Linalg, CostsTheProductOfItsInputsAllocations) {
  const Report report = Must(RunText(Graph(
      MemoryAndBuffer(R"(type = "SRAM")") +
      Line("%w", "alloc", "%m", "shape = [5], data_bit = 32") +
      "%v = subview %b[0] [2] [1] linalg.generic {args_in = 2} %v, %w, %w {\n"
      "^bb0(%x: f32, %y: f32, %z: f32): %a = mulf %x, %y %s = addf %a, %z linalg.yield %s }")));
  EXPECT_EQ(report.cycles, 8u * 5 * 2);
  EXPECT_EQ(report.memories[0].stats.read_bits, (8u + 5) * 32);
  EXPECT_EQ(report.memories[0].stats.written_bits, 5u * 32);
}

TEST(Dealloc, SparesOnlyWorkThatWasIssuedBefore) {
  const std::string sram = MemoryAndBuffer(R"(type = "SRAM")");
  const std::string reader = Launch("%d", "%go, %p", Cycles(2) + Line("", "read", "%b"));
  EXPECT_EQ(CyclesOf(sram + reader + Line("", "dealloc", "%b")), 2u);
  const std::string nested = Launch("%outer", "%go, %p", Cycles(1) + reader);
  EXPECT_EQ(CyclesOf(sram + nested + Line("", "dealloc", "%b")), 3u);
  EXPECT_THAT(ErrorOf(RunText(Graph(sram + Line("", "dealloc", "%b") + nested))),
              testing::HasSubstr("was deallocated"));
  EXPECT_THAT(ErrorOf(RunText(Graph(sram + Line("", "dealloc", "%b") + reader))),
              testing::HasSubstr("was deallocated"));
}

TEST(Errors, InTheRestOfTheDialect) {
  const std::string grid = "%g = splat %p : vector<2x2xi32>\n";
  const std::pair<std::string, std::string> cases[] = {
      {"affine.for %i = 0 to #m() {}", "2:22: #m is not defined"},
      {"affine.for %i = 0 to 4 step 0 {}", "2:29: the step is 0"},
      {"affine.for %i = 0 to 4 { return }", "2:26: this block ends with affine.yield"},
      {"%x = affine.apply affine_map<(a) -> (b)>(%c0)", "2:38: 'b' is no input of this map"},
      {"%x = affine.apply affine_map<(a) -> (a)>()", "2:19: this map takes 1 values, not 0"},
      {"%x = affine.apply affine_map<(a) -> (1 mod a)>(%c0)", "divides by less than 1"},
      {"%g = splat %p", "2:6: splat needs a type with the grid's size"},
      {grid + "%e = extract_element %g[%c0]", "the grid from line 2 takes 2 indices, not 1"},
      {"%g = splat %p : vector<99999999999xi32>", "limit of 99 executors"},
      {Line("", "alloc", "%p", R"(shape = [1], data = "float")"), "element type such as f32"},
      {"linalg.generic {args_in = 1} %p { ^bb0(%x: f32):\n" + Line("", "await") + "}",
       "3:1: the body of linalg.generic may only compute"},
      {AffineFor(INT64_MAX, AffineFor(INT64_MAX, Line("", "unkOp"))), "limit of 2^62"},
  };
  for (const auto& [body, message] : cases) {
    EXPECT_THAT(ErrorOf(RunText(Graph(body), {.max_objects = 99})), testing::HasSubstr(message));
  }
}

// Returns the cycles, which the printed text must also take.
SimTime RoundTrip(const std::string& path) {
  SCOPED_TRACE(path);
  const std::string bytes = Slurp(path);
  const Module module = Must(ParseModule(bytes, path));
  const std::string printed = PrintModule(module);
  EXPECT_TRUE(Must(ParseModule(printed, "printed")) == module);
  return Must(RunText(printed)).cycles;
}

TEST(Printer, ItsTextParsesBack) {
  EXPECT_EQ(RoundTrip(SourcePath("tests/data/equeue/pipeline.mlir")), 813u);
  EXPECT_EQ(RoundTrip(SourcePath("tests/data/equeue/grid.mlir")), 10u);
  EXPECT_FALSE(Must(ParseModule(Graph(AffineFor(1, "")), "a")) ==
               Must(ParseModule(Graph(AffineFor(2, "")), "a")));
}

TEST(Printer, TheAuthorsProgramsParseBackAndRun) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::pair<std::string, SimTime> programs[] = {
      {"singleKernel.mlir.gz", 2048},
      {"gpu.mlir", 17},
      {"lowering/gpu_naive.mlir", 17},  // The same design, in the generic form.
      {"simple.mlir", 2},               // Two copies on one DMA.
      {"lowering/linalg.mlir", (10 * 10 * 6) * (3 * 3 * 6 * 10)},
      {"lowering/affine.mlir", 10 * 8 * 8 * 3 * 3 * 6},
      {"lowering/reassign_buffer.mlir", 3 * 3 * 10 * 12},
      {"lowering/par.mlir", 2 * 3 * (2 + 2)},  // Folds, each of two loads and two steps.
  };
  for (const auto& [name, cycles] : programs) {
    EXPECT_EQ(RoundTrip(SharedPath("equeue/" + name)), cycles) << name;
  }
  // Its last core alone has 3 x 3 windows of five products and six sums.
  EXPECT_GE(RoundTrip(SharedPath("equeue/conv2d_3.mlir")), 3u * 3 * 11);
}

}  // namespace
}  // namespace accelstat::equeue
