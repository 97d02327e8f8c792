// The FIR filter of the EQueue paper (HPCA 2022): 128 groups of four samples, 16 ops a group.
#include <map>

#include "tests/firmware-sim/equeue/programs.h"

namespace accelstat::equeue {
namespace {

struct Fir {
  int cores;
  int bandwidth;
  int ops_before_input;
  int ops_after_input;
};

std::string FirProgram(const Fir& fir) {
  const std::string bandwidth = fmt::format("bandwidth = {}", fir.bandwidth);
  std::string text = MemoryAndBuffer(R"(type = "SINK")");
  for (int k = 0; k < fir.cores; ++k) {
    const std::string input = fmt::format("%in{}", k);
    const std::string core = fmt::format("%core{}", k);
    text += Line(core, "create_proc") + Line(input, "connection", "", bandwidth) +
            Line(fmt::format("%out{}", k), "connection", "", bandwidth) +
            Line("", "write", "%c0, %b, " + input, "size = [512]");
    std::string group;
    if (k > 0) group += Line("", "read", fmt::format("%b, %out{}", k - 1), "size = [4]");
    group += Cycles(fir.ops_before_input) + Line("", "read", "%b, " + input, "size = [4]") +
             Cycles(fir.ops_after_input) +
             Line("", "write", fmt::format("%c0, %b, %out{}", k), "size = [4]");
    text += Launch(fmt::format("%done{}", k), "%go, " + core, Repeat(128, group));
  }
  return Graph(text);
}

// When each track's work began and ended.
struct Extents final : Timeline {
  uint32_t AddTrack(std::string_view name) override {
    tracks.emplace_back(name);
    return static_cast<uint32_t>(tracks.size() - 1);
  }
  void Span(uint32_t track, std::string_view, bool stall, SimTime begin, SimTime end) override {
    if (!stall) work.try_emplace(tracks[track], begin, end).first->second.second = end;
  }
  void Level(std::string_view, SimTime, uint64_t) override {}

  std::vector<std::string> tracks;
  std::map<std::string, std::pair<SimTime, SimTime>> work;
};

void ExpectFir(const Fir& fir, SimTime cycles,
               const std::function<std::pair<int, int>(int)>& core) {
  Extents extents;
  const Report report = Must(RunText(FirProgram(fir), {.timeline = &extents}));
  EXPECT_EQ(report.cycles, cycles);
  for (int k = 0; k < fir.cores; ++k) {
    EXPECT_THAT(extents.work.at(fmt::format("%core{}", k)),
                testing::Pair(core(k).first, core(k).second))
        << k;
  }
}

TEST(Fir, OneCore) {
  ExpectFir({1, 1024, 12, 4}, 2048, [](int) { return std::pair(0, 2048); });
}

TEST(Fir, SixteenCores) {
  ExpectFir({16, 1024, 0, 1}, 143, [](int k) { return std::pair(k, 128 + k); });
}

TEST(Fir, SixteenCoresOnNarrowLinks) {
  ExpectFir({16, 32, 0, 1}, 588, [](int k) { return std::pair(4 + 5 * k, 513 + 5 * k); });
}

TEST(Fir, FourCores) {
  ExpectFir({4, 32, 2, 2}, 538,
            [](int k) { return std::pair(k == 0 ? 0 : 2 + 8 * k, 514 + 8 * k); });
}

Report RunShared(const std::string& name) {
  return Must(RunProgram(Must(LoadProgram(SharedPath("equeue/" + name)))));
}

TEST(Fir, TheAuthorsFiles) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_EQ(RunShared("singleKernel.mlir.gz").cycles, 2048u);
  EXPECT_EQ(RunShared("16Kernel.mlir.gz").cycles, 143u);
  EXPECT_EQ(RunShared("4Kernel.mlir.gz").cycles, 538u);
}

// SRAM is free and a copy takes a cycle. The weights are copied in cycle 0. Then, twice: a copy in
// (1), two trips of affine.apply, mulf and addf (6), and a copy out (1). 1 + 2 x 8 = 17.
TEST(OlderSyntax, TheAuthorsGpuExample) {
  SKIP_WITHOUT_SHARED_DATA();
  const Report report = RunShared("gpu.mlir");
  EXPECT_EQ(report.cycles, 17u);
  std::map<std::string, SimTime> busy;
  for (const auto& row : report.executors) busy[row.name] = row.stats.busy;
  EXPECT_EQ(busy.at("ACCEL.AIE.AIE_CORE"), 12u);
  EXPECT_EQ(busy.at("ACCEL.ACCEL_DMA"), 5u);
  EXPECT_EQ(report.memories.at(0).stats.peak_bits, (5u + 5 + 1) * 32);
}

}  // namespace
}  // namespace accelstat::equeue
