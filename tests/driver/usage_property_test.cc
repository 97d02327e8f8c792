#include "driver/device/snapshot.h"
#include "driver/files/attributes.h"
#include "proto/formats/json.h"
#include "tests/driver/pick.h"
#include "tests/driver/usage_model.h"

namespace accelstat {
namespace {

uint32_t PickKhz() {
  if (PickBelow(2) == 0) return PickBelow(40) * 30'000;
  return PickOne<uint32_t>(
      {225999, 226000, 455000, 626999, 627000, 712000, 845000, 1066000, 1119000, UINT32_MAX});
}

RawRecord PickRecord(bool announcing) {
  RawRecord record{PickOne<uint32_t>({1, 1, 1, 2, 3, 3, 4, 5, announcing ? 6u : 0u, 7, 0x10001}),
                   PickBelow(19),
                   PickOne<uint64_t>({0, 1, 1 << 20, 1ull << 40, 1ull << 63, ~0ull})};
  if (record.type == 1) {
    record = RawTime(PickOne<int32_t>({0, -1, 9, 1000, 10004, INT32_MAX, INT32_MIN}), PickKhz(),
                     PickOne<uint32_t>({0, 1, 977, UINT32_MAX}));
  }
  if (record.type == 2) record = {2, PickBelow(4), PickOne<uint32_t>({0, 1, 57, 100, 101, ~0u})};
  if (record.type == 5) record.key %= 6;
  if (record.type == 6) record.key = PickKhz();
  record.cluster = PickOne<uint8_t>({0, 0, 0, 0, 1, 2, 3, 255});
  return record;
}

std::vector<RawRecord> PickRecords(bool announcing) {
  std::vector<RawRecord> records;
  for (uint32_t left = PickBelow(30); left > 0; --left) records.push_back(PickRecord(announcing));
  if (announcing && PickBelow(4) == 0) {
    for (int i = 0; i < 40; ++i) records.push_back({6, PickKhz()});
  }
  return records;
}

// The model knows only the Edge TPU's own files, and we may have more.
void AssertShows(Ledger& stats, const FileTexts& expected) {
  FileTexts shown = UsageTexts(stats);
  std::erase_if(shown, [&](const auto& file) { return !expected.contains(file.first); });
  RC_ASSERT(shown == expected);
}

TEST(UsageProperty, FilesMatchTheModelThroughReportsAndClears) {
  EXPECT_TRUE(rc::check([] {
    const bool rio = PickBelow(2) == 0;
    const auto layout = PickOne<RawLayout>({kRawV1, {}, {2, 12, 20}, {3, 16, 32}, {9, 13, 41}});
    Ledger stats(rio ? Rio() : Janeiro());
    const Attributes files = UsageAttributes(stats);
    UsageModel model(rio);
    const uint32_t first_announcement = PickBelow(8);
    for (uint32_t step = 0; step < 6; ++step) {
      const std::vector<RawRecord> records = PickRecords(step >= first_announcement);
      RC_ASSERT(Ingest(stats, RawPage(records, layout, static_cast<uint8_t>(PickBelow(256)))).ok());
      model.Apply(records, layout);
      AssertShows(stats, model.Texts());

      const std::string lifetime = ToJson(WholeSnapshot(stats));
      const Attribute& file = files[PickBelow(4) == 0 ? 0 : PickBelow(files.size())];
      if (file.clear) {
        file.clear();
      } else {
        file.after_read();
      }
      model.Clear(file.path.substr(kUsageFolder.size()));
      AssertShows(stats, model.Texts());
      RC_ASSERT(ToJson(WholeSnapshot(stats)) == lifetime);
    }
    uint64_t skipped = 0;
    for (const auto& [reason, count] : RejectionCounts(stats)) skipped += count;
    RC_ASSERT(skipped == model.skipped());
  }));
}

bool WellFormed(const RawBytes& bytes) {
  if (bytes.size() < 8) return false;
  const auto word = [&bytes](size_t at) -> uint64_t { return Load<uint32_t>(&bytes[at]); };
  const uint64_t version = word(0) >> 16, header = word(0) & 0xFFFF;
  if (version == 0) return word(4) == 20 && 8 + word(0) * 20 <= bytes.size();
  return version >= 2 && bytes.size() >= 12 && header >= 12 && word(8) >= 20 &&
         header + word(4) * word(8) <= bytes.size();
}

TEST(UsageProperty, OnlyMalformedBuffersAreRejectedAndTheyChangeNoTotal) {
  EXPECT_TRUE(rc::check([] {
    Ledger stats(Rio());
    Ingest(stats, RawPage({RawTime(7, 627000, 5), {3, 2, 9}}));
    const auto totals = [&stats] {
      accel::v1::Snapshot snapshot = WholeSnapshot(stats);
      snapshot.clear_rejected();
      return std::pair(ToJson(snapshot), UsageTexts(stats));
    };
    const RawBytes good = RawPage(PickRecords(true), PickOne<RawLayout>({kRawV1, {}}));
    for (int i = 0; i < 8; ++i) {
      RawBytes bytes = good;
      bytes[PickBelow(12)] = static_cast<uint8_t>(PickBelow(256));
      if (i % 4 == 1) bytes.resize(PickBelow(400));
      if (i % 4 == 2) bytes = *rc::gen::arbitrary<RawBytes>();
      bytes.shrink_to_fit();  // So that a sanitizer sees a read past the end.
      const auto before = totals();
      const bool taken = Ingest(stats, bytes).ok();
      RC_ASSERT(taken == WellFormed(bytes));
      if (!taken) RC_ASSERT(totals() == before);
    }
  }));
}

}  // namespace
}  // namespace accelstat
