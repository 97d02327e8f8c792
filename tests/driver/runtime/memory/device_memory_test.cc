#include "driver/files/attributes.h"
#include "proto/formats/json.h"
#include "tests/driver/runtime/memory/requests.h"

namespace accelstat {
namespace {

using accel::v1::AllocateRequest;
using testing::HasSubstr;

TEST(DeviceMemory, HasWormholesGeometry) {
  const DeviceMemory memory;
  EXPECT_EQ(memory.Capacity(DRAM), 12884901504);
  EXPECT_EQ(memory.Capacity(L1), 87504896);
  const auto end = [&](BufferType type) {
    return memory.Figures(type).base_address() + memory.Figures(type).total_bytes_per_bank();
  };
  EXPECT_EQ(end(DRAM), memory.Figures(TRACE).base_address());
  EXPECT_EQ(end(L1), memory.Figures(L1_SMALL).base_address());
  EXPECT_EQ(end(L1_SMALL), 1499136);
}

TEST(DeviceMemory, PadsPagesAndSpreadsThemOverBanksOrShards) {
  const DeviceMemory memory;
  EXPECT_EQ(Must(memory.Footprint(Wanted(DRAM, 1))), 12 * 2048);
  EXPECT_EQ(Must(memory.Footprint(Wanted(DRAM, 24577))), 12 * 4096);
  EXPECT_EQ(Must(memory.Footprint(Wanted(DRAM, 1000, 40))), 12 * 3 * 64);
  EXPECT_EQ(Must(memory.Footprint(Wanted(L1, 160, 40, 2))), 64 * 2 * 48);
  EXPECT_EQ(Must(memory.Footprint(Wanted(L1, 40, 40))), 64 * 64);
}

TEST(DeviceMemory, FollowsDirectionAndPolicy) {
  DeviceMemory memory;
  EXPECT_EQ(Must(memory.Allocate(Wanted(L1, 1), {})).address(), 1466368 - 2048);
  EXPECT_EQ(Must(memory.Allocate(Wanted(L1_SMALL, 1), {})).address(), 1499136 - 2048);
  EXPECT_EQ(Must(memory.Allocate(Wanted(TRACE, 1), {})).address(), 1 << 30);
  Must(memory.Allocate(WantedAt(DRAM, 1, 32 + 8192), {}));
  AllocateRequest request = Wanted(DRAM, 1);
  request.set_direction(AllocateRequest::TOP_DOWN);
  EXPECT_EQ(Must(memory.Allocate(request, {})).address(), (1 << 30) - 2048);
  request.set_policy(AllocateRequest::BEST_FIT);
  EXPECT_EQ(Must(memory.Allocate(request, {})).address(), 32 + 8192 - 2048);
}

TEST(DeviceMemory, RefusesBadRequestsAndKeepsItsState) {
  DeviceMemory memory;
  Must(memory.Allocate(Wanted(DRAM, 1), {}));
  const auto error = [&](const AllocateRequest& r) { return ErrorOf(memory.Allocate(r, {})); };
  const auto unknown = static_cast<BufferType>(2);
  EXPECT_THAT(error(Wanted(unknown, 1)), HasSubstr("buffer type 2 is unknown"));
  EXPECT_THAT(ErrorOf(memory.View(unknown, {})), HasSubstr("buffer type 2"));
  EXPECT_THAT(ErrorOf(memory.Free(unknown, 32, 0)), HasSubstr("buffer type 2"));
  EXPECT_THAT(ErrorOf(memory.ResetPeak(unknown)), HasSubstr("buffer type 2"));
  EXPECT_THAT(error(Wanted(DRAM, 0)), HasSubstr("must be from 1 to"));
  EXPECT_THAT(error(Wanted(DRAM, UINT64_MAX, 1)), HasSubstr("must be from 1 to"));
  EXPECT_THAT(error(Wanted(L1, uint64_t{1} << 50, 1, 1)), HasSubstr("larger than a bank"));
  EXPECT_THAT(error(Wanted(DRAM, 100, UINT64_MAX)), HasSubstr("does not divide"));
  EXPECT_THAT(error(Wanted(DRAM, 1, 0, 13)), HasSubstr("more than the 12 banks"));
  EXPECT_THAT(error(WantedAt(DRAM, 1, 0)), HasSubstr("outside DRAM"));
  EXPECT_THAT(error(WantedAt(DRAM, 1, 1 << 30)), HasSubstr("outside DRAM"));
  EXPECT_THAT(error(WantedAt(DRAM, 1, 4100)), HasSubstr("not a multiple of 32"));
  EXPECT_THAT(error(WantedAt(DRAM, 1, 2048)), HasSubstr("overlap a buffer"));
  EXPECT_THAT(error(WantedAt(DRAM, 1, (1 << 30) - 32)), HasSubstr("pass the end"));
  AllocateRequest odd = Wanted(DRAM, 1);
  odd.set_policy(static_cast<AllocateRequest::Policy>(7));
  EXPECT_THAT(error(odd), HasSubstr("policy 7"));
  odd.set_direction(static_cast<AllocateRequest::Direction>(7));
  EXPECT_THAT(error(odd), HasSubstr("direction 7"));
  EXPECT_EQ(Layout(*memory.Blocks(DRAM)), (Spans{{0, 2048, true}, {2048, 1073739744, false}}));
}

TEST(DeviceMemory, OnlyItsContextFreesABufferAndOnlyOnce) {
  DeviceMemory memory;
  Must(memory.Allocate(Wanted(DRAM, 1), {1000, 10, 5}));
  EXPECT_FALSE(memory.Free(DRAM, 32, 6).ok());
  EXPECT_FALSE(memory.Free(DRAM, 64, 5).ok());
  EXPECT_FALSE(memory.Free(DRAM, 0, 5).ok());
  EXPECT_FALSE(memory.Free(TRACE, 32, 5).ok());
  EXPECT_EQ(memory.HeldBy(DRAM, 1000), 24576);
  EXPECT_EQ(Must(memory.Free(DRAM, 32, 5)), 24576);
  EXPECT_THAT(ErrorOf(memory.Free(DRAM, 32, 5)), HasSubstr("starts at address 32"));
  EXPECT_EQ(memory.HeldBy(DRAM, 1000), 0);
  const accel::v1::MemoryView view = Must(memory.View(DRAM, {.admin = true}));
  EXPECT_EQ(view.uids_size() + view.processes_size(), 0);
}

TEST(DeviceMemory, UidsArePublicAndProcessesAreNot) {
  DeviceMemory memory;
  for (const Owner& owner : {Owner{1, 10, 1}, Owner{1, 11, 2}, Owner{2, 20, 3}}) {
    Must(memory.Allocate(Wanted(DRAM, 1), owner));
  }
  const accel::v1::MemoryView view = Must(memory.View(DRAM, {.uid = 2}));
  ASSERT_EQ(view.uids_size(), 2);
  EXPECT_EQ(ToJson(view.uids(0)), R"({"uid":1,"bytes":49152,"buffers":2})");
  ASSERT_EQ(view.processes_size(), 1);
  EXPECT_EQ(ToJson(view.processes(0)), R"({"uid":2,"pid":20,"bytes":24576,"buffers":1})");
  EXPECT_EQ(Must(memory.View(DRAM, {.uid = 3})).processes_size(), 0);
  EXPECT_EQ(Must(memory.View(DRAM, {.uid = 3, .admin = true})).processes_size(), 3);
}

TEST(DeviceMemory, ReadersOfOneStateShareItsBlocks) {
  DeviceMemory memory;
  const auto empty = memory.Blocks(DRAM);
  EXPECT_EQ(memory.Blocks(DRAM), empty);
  Must(memory.Allocate(Wanted(DRAM, 1), {}));
  const auto used = memory.Blocks(DRAM);
  Must(memory.Free(DRAM, 32, 0));
  EXPECT_EQ(empty->size(), 1);
  EXPECT_EQ(used->size(), 2);
  EXPECT_EQ(memory.Blocks(DRAM)->size(), 1);
}

TEST(MemoryFiles, ShowTheViewAndResetThePeak) {
  DeviceMemory memory;
  const Attributes files = MemoryAttributes(memory);
  const auto file = [&](const std::string& name) {
    return Must(FindAttribute(files, "memory/" + name));
  };
  Must(memory.Allocate(Wanted(DRAM, 1), {}));
  Must(memory.Allocate(Wanted(DRAM, 1), {}));
  Must(memory.Free(DRAM, 32, 0));
  EXPECT_EQ(file("l1_small/num_banks")->show(), "64\n");
  EXPECT_EQ(file("dram/total_bytes_free_per_bank")->show(), "1073739744\n");
  EXPECT_EQ(file("dram/largest_contiguous_bytes_free_per_bank")->show(), "1073737696\n");
  EXPECT_EQ(file("dram/peak_bytes_allocated")->show(), "49152\n");
  EXPECT_FALSE(file("dram/total_bytes")->clear);
  file("dram/peak_bytes_allocated")->clear();
  EXPECT_EQ(file("dram/peak_bytes_allocated_per_bank")->show(), "2048\n");
}

}  // namespace
}  // namespace accelstat
