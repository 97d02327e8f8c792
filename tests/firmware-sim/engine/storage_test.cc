#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "firmware-sim/engine/connection.h"
#include "firmware-sim/engine/memory.h"

namespace accelstat {
namespace {

TEST(Memory, RefusesWhatDoesNotFit) {
  Memory memory({.capacity_bits = 100});
  EXPECT_TRUE(memory.Allocate(60));
  EXPECT_FALSE(memory.Allocate(41));
  EXPECT_TRUE(memory.Allocate(40));
  memory.Free(60);
  EXPECT_TRUE(memory.Allocate(10));
  EXPECT_EQ(memory.stats().used_bits, 50u);
  EXPECT_EQ(memory.stats().peak_bits, 100u);
}

TEST(Memory, ReadsSpreadOverBanksAndWritesAreFlat) {
  Memory memory({.banks = 4, .read_time = 100, .write_time = 50});
  EXPECT_EQ(memory.Read(8, 256), 200u);
  EXPECT_EQ(memory.Read(9, 288), 300u);
  EXPECT_EQ(memory.Write(9000), 50u);
  EXPECT_EQ(memory.stats().read_bits, 544u);
}

TEST(Memory, APortServesOneAccessAtATime) {
  Memory memory({.banks = 4, .ports = 2});
  EXPECT_EQ(memory.Reserve(0, 10), 0u);
  EXPECT_EQ(memory.Reserve(0, 20), 0u);
  EXPECT_EQ(memory.Reserve(1, 5), 10u);
  EXPECT_EQ(memory.Reserve(1, 5, 3), 20u);
  EXPECT_EQ(memory.Reserve(2, 0), 2u);
  EXPECT_EQ(memory.Reserve(99, 1), 99u);
}

TEST(Connection, RoundsDownAndTimesTheRemainderAnew) {
  Engine engine;
  Connection link(engine, 32);
  link.Write(100);
  EXPECT_EQ(link.Read(50), 1u);
  EXPECT_EQ(link.Read(50), 2u);
  EXPECT_EQ(link.Read(1), std::nullopt);
  const Signal written = link.NextWrite();
  link.Write(64);  // The link is free at floor(100 / 32) = 3.
  EXPECT_TRUE(written.raised());
  EXPECT_EQ(link.Read(64), 5u);
  EXPECT_EQ(link.stats().peak_bits, 100u);
}

TEST(Connection, UnreadWritesDoNotPileUp) {
  for (const SimTime period : {1, 9}) {
    Engine engine;
    Connection link(engine, 32);
    for (SimTime i = 0; i < 1000; ++i) {
      engine.Run(i * period);
      link.Write(128);
    }
    EXPECT_EQ(link.bursts(), 1u);
  }
}

TEST(Connection, AgreesWithAPlainListOfChunks) {
  EXPECT_TRUE(rc::check([] {
    const auto pick = [](uint64_t end) {
      return *rc::gen::resize(100, rc::gen::inRange<uint64_t>(0, end));
    };
    Engine engine;
    const uint64_t bandwidth = 1 + pick(12);
    Connection link(engine, bandwidth);
    std::deque<std::pair<SimTime, uint64_t>> chunks;
    SimTime link_free = 0;
    uint64_t queued = 0;
    for (int i = 0; i < 100; ++i) {
      engine.Run(engine.now() + pick(4));
      if (pick(2) == 0) {
        const uint64_t bits = 7 * (1 + pick(2));
        chunks.emplace_back(std::max(engine.now(), link_free), bits);
        link_free = chunks.back().first + bits / bandwidth;
        queued += bits;
        link.Write(bits);
        continue;
      }
      const uint64_t bits = 1 + pick(24);
      std::optional<SimTime> ready;
      for (uint64_t left = bits <= queued ? bits : 0; left > 0;) {
        auto& [start, size] = chunks.front();
        const uint64_t taken = std::min(left, size);
        start += taken / bandwidth;
        ready = std::max(start, engine.now());
        left -= taken;
        queued -= taken;
        if ((size -= taken) == 0) chunks.pop_front();
      }
      RC_ASSERT(link.Read(bits) == ready);
    }
  }));
}

}  // namespace
}  // namespace accelstat
