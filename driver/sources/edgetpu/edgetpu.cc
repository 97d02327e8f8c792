#include "driver/sources/edgetpu/edgetpu.h"

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "driver/sources/edgetpu/usage_tally.h"
#include "driver/sources/hardware/sleep_guard.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

constexpr size_t kMaxUsageTextBytes = 16 << 20;

// The folders with a tpu_usage, by id. One device may be in both places.
std::map<std::string, std::string> ListEdgeTpus(const std::string& sysfs) {
  std::map<std::string, std::string> folders;
  const auto add = [&folders](const std::string& name, const std::string& path) {
    const std::string folder = ResolvedPath(path);
    if (folder.empty() || !PathExists(folder + "/tpu_usage")) return;
    const std::string id = LastComponent(folder) == "device" ? name : LastComponent(folder);
    folders.emplace(PrintableWithin(id, kMaxJobBytes), folder);
  };
  for (const std::string& name : ListFolder(sysfs + "/class/edgetpu")) {
    add(name, fmt::format("{}/class/edgetpu/{}/device", sysfs, name));
  }
  for (const std::string& name : ListFolder(sysfs + "/devices/platform")) {
    if (name.ends_with(".rio")) add(name, fmt::format("{}/devices/platform/{}", sysfs, name));
  }
  return folders;
}

// One value for each cluster, or none if the file cannot be read.
std::vector<uint64_t> ReadClusterValues(const std::string& path) {
  const std::string text = ReadKernelText(path).value_or("");
  std::vector<uint64_t> values;
  for (const std::string_view word : Split(text, ' ')) {
    const std::optional<uint64_t> value = ParseInteger<uint64_t>(word);
    if (!value || values.size() == kMaxClusters) return {};
    values.push_back(*value);
  }
  return values;
}

DeviceInfo DescribeEdgeTpu(const std::string& id, const std::string& folder) {
  // A phone names the folder after the chip, as in 1a000000.rio.
  std::string name = "edgetpu";
  for (const char* chip : {"abrolhos", "janeiro", "rio"}) {
    if (id.ends_with(chip)) name = chip;
  }
  const size_t values = ReadClusterValues(folder + "/inference_count").size();
  const auto clusters = static_cast<uint32_t>(std::max<size_t>(values, name == "rio" ? 3 : 1));
  DeviceInfo info{.id = id, .chip = &RealChip(name, clusters, true)};
  info.version = PrintableWithin(ReadKernelText(folder + "/firmware_version").value_or("none"), 64);
  for (size_t row = 0; row < kMetricCount; ++row) {
    // Reading a utilization would reset it for every other reader.
    info.coverage.metrics[row] = kMetrics[row].kind != MetricKind::kUtilization &&
                                 PathExists(fmt::format("{}/{}", folder, kMetrics[row].name));
  }
  info.coverage.thread_stacks = PathExists(folder + "/fw_thread_stats");
  return info;
}

// These files are read even while the device sleeps: its driver then answers without waking it.
class EdgeTpuReader final : public DeviceReader {
 public:
  EdgeTpuReader(std::string sysfs, const DeviceInfo& info)
      : sysfs_(std::move(sysfs)), id_(info.id), coverage_(info.coverage) {}

  // The driver's table outlives its processes.
  std::chrono::seconds KeepsUsageFor() const override { return std::chrono::years(100); }

  Report Read(SourceState& source, bool first) override {
    EdgeTpuState& state = *source.mutable_edge_tpu();
    const std::map<std::string, std::string> folders = ListEdgeTpus(sysfs_);
    const auto found = folders.find(id_);
    if (found == folders.end()) return AbsentReport("its folder in sysfs has gone");
    const std::string& folder = found->second;
    // A file that cannot be read now has its first reading later.
    if (first) (*state.mutable_unread())["tpu_usage"] = true;
    for (size_t row = 0; first && row < kMetricCount; ++row) {
      if (coverage_.metrics[row]) (*state.mutable_unread())[std::string(kMetrics[row].name)] = true;
    }
    Report report{.condition = {.suspended = IsAsleep(folder)}};
    ReadTimes(folder + "/tpu_usage", state, report);
    for (size_t row = 0; row < kMetricCount; ++row) {
      if (coverage_.metrics[row]) ReadMetric(folder, row, state, report);
    }
    if (coverage_.thread_stacks) ReadStacks(folder + "/fw_thread_stats", report);
    report.condition.notes.emplace_back(
        "no jobs, processes, memory or energy: the driver gives time per uid only");
    report.condition.notes.emplace_back(
        "no utilization: reading it would reset it for the phone's own readers");
    return report;
  }

 private:
  static void ReadTimes(const std::string& path, EdgeTpuState& state, Report& report) {
    const absl::StatusOr<std::string> text = ReadFile(path, kMaxUsageTextBytes);
    const absl::StatusOr<UsageText> usage = text.ok() ? ParseUsageText(*text) : text.status();
    if (!usage.ok()) {
      const absl::Status why = text.ok() ? At(Printable(path), usage.status()) : text.status();
      const char* advice = absl::IsPermissionDenied(why) ? "; run acceld as root" : "";
      report.condition.notes.push_back(fmt::format("no time: {}{}", Message(why), advice));
      return;
    }
    report.condition.bases.time = Basis::kMeasured;
    ChargeUsageText(*usage, state.mutable_unread()->erase("tpu_usage") > 0, state, report);
    if (!usage->cut) return;
    report.condition.notes.push_back(fmt::format(
        "the kernel cuts tpu_usage at 4096 bytes, and the uids beyond are not counted until they "
        "show; 'echo 0 > {}' makes room, but loses what they have used so far",
        Printable(path)));
    if (!state.rows_hidden()) return;
    report.condition.notes.emplace_back(
        "tpu_usage has been cut since accounting began, so a uid is counted only from when it "
        "first shows");
  }

  static void ReadMetric(const std::string& folder, size_t row, EdgeTpuState& state,
                         Report& report) {
    const Metric& metric = kMetrics[row];
    const std::vector<uint64_t> values =
        ReadClusterValues(fmt::format("{}/{}", folder, metric.name));
    if (values.empty()) return;
    const std::string name(metric.name);
    const bool first = state.mutable_unread()->erase(name) > 0;
    std::vector<uint64_t> shown = values;
    if (metric.kind == MetricKind::kCounter) {
      auto& last = *(*state.mutable_counters())[name].mutable_values();
      last.Resize(static_cast<int>(values.size()), 0);
      const bool cleared = !std::ranges::equal(last, values, std::less_equal());
      if (!cleared) std::ranges::transform(values, last, shown.begin(), std::minus());
      std::ranges::copy(values, last.begin());
      if (first) return;
    }
    for (uint8_t cluster = 0; const uint64_t value : shown) {
      if (value > 0) report.EnsureFirmware().readings.push_back({MetricRow(row), value, cluster});
      ++cluster;
    }
  }

  static void ReadStacks(const std::string& path, Report& report) {
    const std::string text = ReadKernelText(path).value_or("");
    for (const std::string_view line : Split(text, '\n')) {
      const std::vector<std::string_view> words = Split(line, '\t');
      if (words.size() != 2) continue;
      const auto thread = ParseInteger<uint32_t>(words[0]),
                 bytes = ParseInteger<uint32_t>(words[1]);
      if (thread && bytes && *thread < kThreadCount)
        report.EnsureFirmware().stacks.push_back({*thread, *bytes});
    }
  }

  const std::string sysfs_, id_;
  const Coverage coverage_;
};

class EdgeTpuFinder final : public DeviceFinder {
 public:
  explicit EdgeTpuFinder(std::string sysfs) : sysfs_(std::move(sysfs)) {}

  Search Find() override {
    Search search{.looked_for = fmt::format(
                      "no tpu_usage in {0}/class/edgetpu/*/device or {0}/devices/platform/*.rio",
                      Printable(sysfs_))};
    for (const auto& [id, folder] : ListEdgeTpus(sysfs_)) {
      // Once only, since each read of a counter is a question to the firmware.
      if (!described_.contains(id)) described_[id] = DescribeEdgeTpu(id, folder);
      search.devices.push_back(described_[id]);
    }
    return search;
  }

  std::unique_ptr<DeviceReader> Open(const DeviceInfo& device) override {
    return std::make_unique<EdgeTpuReader>(sysfs_, device);
  }
  bool TellsProcesses() const override { return false; }

 private:
  const std::string sysfs_;
  std::map<std::string, DeviceInfo> described_;
};

}  // namespace

std::unique_ptr<DeviceFinder> MakeEdgeTpuFinder(const HostRoots& roots) {
  return std::make_unique<EdgeTpuFinder>(roots.sysfs);
}

}  // namespace accelstat
