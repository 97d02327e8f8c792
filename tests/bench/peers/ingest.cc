#include <benchmark/benchmark.h>

#include <forward_list>
#include <mutex>
#include <thread>

#include "driver/ledger/ledger.h"
#include "driver/report/buffer_codec.h"
#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

// The design of the kernel driver, written afresh: eight chained buckets, and a mutex taken for
// each record.
class ChainedBuckets {
 public:
  void Ingest(Bytes buffer) {
    const BufferHeader header = ReadBufferHeader(buffer);
    for (uint32_t i = 0; i < header.num_records; ++i) {
      const Record record =
          ReadRecord(&buffer[header.header_bytes + i * header.record_bytes], header.record_bytes);
      const std::lock_guard lock(mutex_);
      if (record.type == RecordType::kCounter && record.key < counters_.size())
        counters_[record.key] += record.value;
      if (record.type == RecordType::kTpuUsage)
        Find(record.key).time_us[Column(record.low())] += record.high();
    }
  }

 private:
  struct Entry {
    uint32_t uid;
    std::array<uint64_t, 4> time_us;
  };

  Entry& Find(uint32_t uid) {
    std::forward_list<Entry>& bucket = buckets_[(uid * 0x9E3779B1u) >> 29];
    for (Entry& entry : bucket) {
      if (entry.uid == uid) return entry;
    }
    return bucket.emplace_front(Entry{uid, {}});
  }
  size_t Column(uint32_t khz) const {
    size_t column = frequencies_.size() - 1;
    while (column > 0 && frequencies_[column] > khz) --column;
    return column;
  }

  std::mutex mutex_;
  std::span<const uint32_t> frequencies_ = Janeiro().frequencies_khz;
  std::array<std::forward_list<Entry>, 8> buckets_;
  std::array<uint64_t, 14> counters_{};
};

}  // namespace

void BenchIngest() {
  constexpr size_t kBuffers = 256;
  // Otherwise glibc sees one thread, and takes the mutex without an atomic instruction.
  std::thread([] {}).join();
  std::vector<Ledger> tables(3, Ledger(Janeiro()));
  std::vector<std::vector<std::vector<uint8_t>>> inputs;
  Report report;
  std::vector<ChainedBuckets> chained(3);
  std::vector<std::function<void()>> rivals;
  constexpr std::pair<uint32_t, double> kCases[] = {{16, 4}, {1000, 20}, {10'000, 250}};
  for (size_t i = 0; i < 3; ++i) {
    inputs.push_back(SyntheticBuffers(kCases[i].first, kBuffers));
    rivals.emplace_back([&, i] {
      for (const auto& buffer : inputs[i]) {
        report.EnsureFirmware().Clear();
        DecodeBuffer(buffer, report.EnsureFirmware());
        tables[i].Add(report);
      }
    });
    rivals.emplace_back([&, i] {
      for (const auto& buffer : inputs[i]) chained[i].Ingest(buffer);
    });
  }
  rivals.emplace_back([&] {
    uint8_t copy[kUsageBufferBytes];
    for (const auto& buffer : inputs[0]) {
      benchmark::DoNotOptimize(std::memcpy(copy, buffer.data(), buffer.size()));
      benchmark::ClobberMemory();
    }
  });
  const std::vector<Figure> each = Interleave(rivals, 11, 5, kBuffers * 170);
  for (size_t i = 0; i < 3; ++i) {
    Compare(fmt::format("ingest a record, {} uids", kCases[i].first), each[2 * i],
            "chained buckets", each[2 * i + 1], AtLeast(kCases[i].second));
  }
  Compare("ingest, 10000 uids", each[4], "16 uids", each[0], AtMost(2.5));
  Compare("ingest, 16 uids", each[0], "memcpy", each[6]);
}

}  // namespace accelstat
