// The text of the files in usage/, byte for byte as Android's parsers need it.
#include "driver/files/attributes.h"
#include "driver/ledger/ledger.h"

namespace accelstat {
namespace {

// A piece takes about as long as one request for a small file.
constexpr size_t kRowsPerPiece = 64;
constexpr size_t kMostRowsAtOnce = 1024;

template <typename Number>
void AppendNumber(std::string& text, char before, Number number) {
  const fmt::format_int digits(number);
  text.push_back(before);
  text.append(digits.data(), digits.size());
}

Attribute::Pieces TpuUsagePieces(const Ledger& ledger) {
  return [rows = ledger.Rows(Since::kClear), next = size_t{0}](std::string& text) mutable {
    if (next == 0) {
      // Enough for most tables, so that no later piece has to move the text.
      text.reserve((rows->uids.size() + rows->time_us.size()) * 12);
      text += "uid:";
      for (const uint32_t khz : rows->frequencies_khz) AppendNumber(text, ' ', khz);
    }
    for (const size_t end = std::min(next + kRowsPerPiece, rows->uids.size()); next < end; ++next) {
      AppendNumber(text, '\n', rows->uids[next]);
      text.push_back(':');
      for (const uint64_t time_us : rows->row(next)) AppendNumber(text, ' ', time_us);
    }
    if (next < rows->uids.size()) return true;
    text.push_back('\n');
    return false;
  };
}

std::string ShowTpuUsage(const Ledger& ledger) {
  std::string text;
  for (const Attribute::Pieces append = TpuUsagePieces(ledger); append(text);) {
  }
  return text;
}

std::string ShowMetric(const Ledger& ledger, size_t metric, Since since = Since::kClear) {
  std::string text = std::to_string(ledger.Value(since, metric, 0));
  const uint32_t clusters = kMetrics[metric].Has(kPerCluster) ? ledger.shown_clusters() : 1;
  for (uint32_t cluster = 1; cluster < clusters; ++cluster) {
    AppendNumber(text, ' ', ledger.Value(since, metric, cluster));
  }
  text.push_back('\n');
  return text;
}

std::string ShowThreads(const Ledger& ledger) {
  std::string text;
  for (uint32_t thread = 0; thread < kThreadCount; ++thread) {
    const uint32_t bytes = ledger.StackBytes(Since::kClear, thread);
    if (bytes > 0) text += fmt::format("{}\t{}\n", thread, bytes);
  }
  return text;
}

Attribute MetricAttribute(Ledger& ledger, size_t metric, std::string_view name) {
  Attribute attribute{.path = fmt::format("{}{}", kUsageFolder, name),
                      .show = [&ledger, metric] { return ShowMetric(ledger, metric); },
                      .clear = [&ledger, metric] { ledger.ClearMetric(metric); }};
  if (kMetrics[metric].kind == MetricKind::kUtilization) {
    attribute.freshness = Freshness::kNow;
    attribute.after_read = std::exchange(attribute.clear, nullptr);
    attribute.show_steady = [&ledger, metric] { return ShowMetric(ledger, metric, Since::kStart); };
  }
  return attribute;
}

}  // namespace

Attributes UsageAttributes(Ledger& ledger) {
  Attributes all;
  all.push_back({.path = fmt::format("{}tpu_usage", kUsageFolder),
                 .show = [&ledger] { return ShowTpuUsage(ledger); },
                 .clear = [&ledger] { ledger.ClearUids(); },
                 .version = [&ledger] { return ledger.rows_version(); },
                 .pieces = [&ledger] { return TpuUsagePieces(ledger); },
                 .is_long = [&ledger] { return ledger.uid_count() > kMostRowsAtOnce; }});
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    if (!ledger.Shows(metric)) continue;
    for (const std::string_view name : {kMetrics[metric].name, kMetrics[metric].alias}) {
      if (!name.empty()) all.push_back(MetricAttribute(ledger, metric, name));
    }
  }
  if (!ledger.coverage().thread_stacks) return all;
  all.push_back({.path = fmt::format("{}fw_thread_stats", kUsageFolder),
                 .show = [&ledger] { return ShowThreads(ledger); },
                 .clear = [&ledger] { ledger.ClearStacks(); }});
  return all;
}

}  // namespace accelstat
