#include "driver/ledger/saved_totals.h"

#include <rapidcheck/gtest.h>

#include "driver/device/snapshot.h"
#include "driver/files/attributes.h"
#include "proto/formats/json.h"
#include "tests/driver/ingest.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

// A few uids and frequencies, so that evictions, late announcements and clears all meet.
void ApplyRandomSteps(const std::vector<Ledger*>& all) {
  const auto below = [](uint32_t end) { return *rc::gen::resize(100, rc::gen::inRange(0u, end)); };
  for (uint32_t steps = below(40); steps > 0; --steps) {
    const uint32_t khz = *rc::gen::element(226'000u, 627'000u, 700'000u, 845'000u),
                   kind = below(12);
    Record record{static_cast<RecordType>(kind), below(15), below(150),
                  static_cast<uint8_t>(below(4))};
    if (kind == 6) record.key = khz;
    if (kind == 1 || kind > 6)
      record = TpuUsageRecord(static_cast<int32_t>(below(9)), khz,
                              UINT32_MAX / (1 + below(3)) * below(2));
    const uint32_t cleared = below(2) == 0 ? 0 : below(20);
    for (Ledger* stats : all) {
      const Attributes files = UsageAttributes(*stats);
      if (kind == 0 && files[cleared].clear) files[cleared].clear();
      Ingest(*stats, PackRecords(2, {&record, 1})[0]);
    }
  }
}

std::string EverythingShown(Ledger& stats) {
  std::string text = ToJson(WholeSnapshot(stats));
  for (const Attribute& file : UsageAttributes(stats)) text += file.show();
  return text;
}

RC_GTEST_PROP(SavedTotals, ComeBackWholeAndCarryOnAlike, (bool rio)) {
  Ledger original(rio ? Rio() : Janeiro(), 5), restored(original.chip(), 5);
  ApplyRandomSteps({&original});
  Must(RestoreTotals(SaveTotals(original, true), restored));
  RC_ASSERT(EverythingShown(restored) == EverythingShown(original));
  ApplyRandomSteps({&original, &restored});
  RC_ASSERT(EverythingShown(restored) == EverythingShown(original));
}

}  // namespace
}  // namespace accelstat
