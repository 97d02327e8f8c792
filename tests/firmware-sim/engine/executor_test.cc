#include "firmware-sim/engine/executor.h"

#include <nlohmann/json.hpp>

#include "firmware-sim/engine/trace_writer.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

std::unique_ptr<Task> Work(SimTime time) { return std::make_unique<TimedTask>(time, "work"); }

TEST(Engine, WakesByTimeThenInTheOrderAsked) {
  Engine engine;
  std::string order;
  Alarm same_instant([&] { order += 'd'; });
  Alarm a([&] {
    order += 'a';
    engine.Schedule(same_instant, engine.now());
  });
  Alarm b([&] { order += 'b'; });
  Alarm c([&] { order += 'c'; });
  engine.Schedule(c, 6);
  engine.Schedule(a, 5);
  engine.Schedule(b, 5);
  EXPECT_TRUE(engine.Run());
  EXPECT_EQ(order, "abdc");
  EXPECT_EQ(engine.now(), 6u);
}

TEST(Engine, KeepsOnlyTheLastWakeUpAndStopsAtItsLimits) {
  Engine engine;
  std::vector<SimTime> times;
  Alarm moved([&] { times.push_back(engine.now()); });
  Alarm cancelled([&] { times.push_back(0); });
  engine.Schedule(moved, 3);
  engine.Schedule(moved, 9);
  engine.Schedule(cancelled, 4);
  cancelled.CancelWake();
  EXPECT_TRUE(engine.Run(8));
  EXPECT_EQ(engine.now(), 8u);
  EXPECT_FALSE(engine.Run(kForever, 0));
  EXPECT_TRUE(engine.Run());
  EXPECT_THAT(times, testing::ElementsAre(9));
}

TEST(Signal, AndNeedsAllAndOrNeedsOne) {
  Engine engine;
  const std::vector<Signal> inputs = {Signal::Pending(), Signal::Pending()};
  const Signal all = Signal::AllOf(inputs);
  const Signal any = Signal::AnyOf(inputs);
  EXPECT_FALSE(any.raised());
  inputs[1].Raise(engine);
  EXPECT_TRUE(any.raised());
  EXPECT_FALSE(all.raised());
  inputs[0].Raise(engine);
  EXPECT_TRUE(all.raised());
}

TEST(Signal, ALongChainIsRaisedOrFreedWithoutRecursion) {
  for (const bool raise : {true, false}) {
    Engine engine;
    const Signal first = Signal::Pending();
    Signal last = first;
    for (int i = 0; i < 300'000; ++i) last = Signal::AllOf({&last, 1});
    if (raise) first.Raise(engine);
    EXPECT_EQ(last.raised(), raise);
  }
}

TEST(Executor, AReadyTaskDoesNotOvertakeTheHead) {
  Engine engine;
  Executor executor(engine, "core");
  const Signal start = Signal::Pending();
  const Signal second_done = Signal::Pending();
  executor.Push(Work(5), start);
  executor.Push(Work(1), {}, second_done);
  engine.Run(10);
  EXPECT_FALSE(second_done.raised());
  EXPECT_EQ(executor.blocker(), start);
  start.Raise(engine);
  engine.Run();
  EXPECT_TRUE(second_done.raised());
  EXPECT_EQ(engine.now(), 16u);
  EXPECT_EQ(executor.stats().busy, 6u);
}

TEST(Executor, AFullQueueHasRoomOnceItsHeadStarts) {
  Engine engine;
  Executor executor(engine, "core");
  const Signal start = Signal::Pending();
  for (int i = 0; i < 20'000; ++i) {
    ASSERT_FALSE(executor.full());
    executor.Push(Work(1), start);
  }
  const Signal room = executor.Room();
  engine.Run(7);
  EXPECT_TRUE(executor.full());
  EXPECT_FALSE(room.raised());
  start.Raise(engine);
  engine.Run(7);
  EXPECT_TRUE(room.raised());
  EXPECT_EQ(executor.queued(), 19'999u);
}

TEST(Executor, CutShortCountsOnlyTheTimeSpent) {
  Engine engine;
  Executor executor(engine, "core");
  executor.Push(Work(100));
  executor.Push(Work(5));
  engine.Run(10);
  executor.CutShort(30);
  engine.Run();
  EXPECT_EQ(engine.now(), 35u);
  EXPECT_EQ(executor.stats().busy, 35u);
}

TEST(TraceWriter, WritesTraceEventJson) {
  const TempDir dir;
  const auto trace =
      Must(TraceWriter::Create(dir / "t.json", "title", TraceWriter::TimeUnit::kNanoseconds));
  const uint32_t track = trace->AddTrack("a \"b\"\n");
  trace->Span(track, "mac", false, 1500, 1507);
  trace->Span(track, "input", true, 2000, 5000);
  trace->Level("used", 3000, 42);
  Must(trace->Close());

  const auto events = nlohmann::json::parse(Slurp(dir / "t.json"));
  ASSERT_EQ(events.size(), 5u);
  EXPECT_EQ(events[1]["args"]["name"], "a \"b\"\n");
  EXPECT_EQ(events[2]["tid"], events[1]["tid"]);
  EXPECT_EQ(events[2]["ph"], "X");
  EXPECT_EQ(events[2]["ts"], 1.5);
  EXPECT_EQ(events[2]["dur"], 0.007);
  EXPECT_EQ(events[3]["name"], "stall");
  EXPECT_EQ(events[3]["args"]["cause"], "input");
  EXPECT_EQ(events[4]["args"]["value"], 42);
}

}  // namespace
}  // namespace accelstat
