
#include <algorithm>

#include "proto/base/uid.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/memory/memory_text.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

using accel::v1::BufferType;
using accel::v1::MemoryView;

struct MemOptions {
  std::optional<BufferType> type;
  bool blocks = false;
  bool reset_peak = false;
  std::optional<std::string> csv;
};

constexpr std::array kBufferTypes = {accel::v1::DRAM, accel::v1::L1, accel::v1::L1_SMALL,
                                     accel::v1::TRACE};

std::string TypeKey(BufferType type) { return Lower(accel::v1::BufferType_Name(type)); }

absl::StatusOr<BufferType> ParseBufferType(const std::string& text) {
  std::string word = Lower(text);
  std::replace(word.begin(), word.end(), '-', '_');
  std::vector<std::string> keys;
  for (const BufferType type : kBufferTypes) {
    if (keys.emplace_back(TypeKey(type)) == word) return type;
  }
  return Invalid("{} is not a buffer type; {}", Quote(text),
                 Suggest(word, {keys.begin(), keys.end()}));
}

absl::Status ResetPoolPeak(Client& client, uint32_t device, BufferType type) {
  accel::v1::Request request;
  request.set_device(device);
  request.mutable_reset_peak()->set_type(type);
  return client.Call(std::move(request)).status();
}

absl::Status SaveReports(Client& client, uint32_t device, const std::string& folder) {
  ACCEL_ASSIGN(const MemoryView dram, client.MemoryView(accel::v1::DRAM, false, device));
  ACCEL_ASSIGN(const MemoryView l1, client.MemoryView(accel::v1::L1, false, device));
  ACCEL_ASSIGN(const MemoryView l1_small, client.MemoryView(accel::v1::L1_SMALL, false, device));
  return WriteMemoryReports(folder, dram, l1, l1_small);
}

JsonValue ViewsJson(const std::vector<MemoryView>& views) {
  if (views.size() == 1) return MessageJson(views.front());
  JsonValue::object_t pools;
  pools.reserve(views.size());  // Growing would copy every block.
  for (const MemoryView& view : views)
    pools.emplace_back(TypeKey(view.buffer_type()), MessageJson(view));
  return pools;
}

std::string ViewsInDetail(const std::vector<MemoryView>& views, bool blocks) {
  return JoinEach(views, "\n", [blocks](const MemoryView& view) {
    return PoolText(view) + (blocks ? "\n" + BlocksText(view) : "");
  });
}

// A real device has no pools or blocks, only its driver's regions and its processes.
absl::StatusOr<int> ShowRealMemory(Client& client, const accel::v1::Device& device, bool json) {
  ACCEL_ASSIGN(accel::v1::ProcessList list, client.Processes(false, device.index()));
  std::stable_sort(
      list.mutable_processes()->begin(), list.mutable_processes()->end(),
      [](const auto& a, const auto& b) { return a.memory_bytes() > b.memory_bytes(); });
  if (json) {
    PrintJson({{"regions", JsonArray(device.memory(), MessageJson)},
               {"uids", JsonArray(list.uids(), MessageJson)},
               {"processes", JsonArray(list.processes(), MessageJson)}});
    return 0;
  }
  Table regions("lrr", {"region", "used", "size"}), users("rlr", {"uid", "user", "memory"}),
      processes("rrrll", {"pid", "uid", "memory", "command", "job"});
  for (const accel::v1::MemoryRegion& region : device.memory())
    regions.Add({region.name(), BinarySize(region.used_bytes()),
                 region.has_total_bytes() ? BinarySize(region.total_bytes()) : "-"});
  for (const accel::v1::MemoryHolder& user : list.uids())
    users.Add({std::to_string(user.uid()), UserName(user.uid()), BinarySize(user.bytes())});
  for (const accel::v1::ProcessUsage& process : list.processes()) {
    processes.Add({std::to_string(process.pid()), std::to_string(ShownUid(process.uid())),
                   process.has_memory_bytes() ? BinarySize(process.memory_bytes()) : "-",
                   process.command(), process.job()});
  }
  fmt::print("accel{} ({}){}\n", device.index(), Printable(device.chip()),
             regions.empty() && users.empty() ? ": its driver tells of no memory in use" : "");
  for (const Table* table : {&regions, &users, &processes}) {
    if (!table->empty()) fmt::print("\n{}", table->Text());
  }
  return 0;
}

absl::StatusOr<int> ShowMemory(const MemOptions& mem, const Globals& globals) {
  ACCEL_ASSIGN(Client client, globals.Connect());
  const uint32_t device = globals.device_or_first();
  ACCEL_ASSIGN(const accel::v1::DeviceList list, client.Devices(device));
  const accel::v1::Device& about = list.devices(static_cast<int>(device));
  if (about.is_hardware_like() && !mem.type && !mem.blocks && !mem.reset_peak && !mem.csv)
    return ShowRealMemory(client, about, globals.json);
  const bool in_detail = !globals.json && (mem.type || mem.blocks);
  std::vector<MemoryView> views;
  for (const BufferType type : kBufferTypes) {
    if (mem.type && type != *mem.type) continue;
    if (mem.reset_peak) ACCEL_TRY(ResetPoolPeak(client, device, type));
    ACCEL_ASSIGN(views.emplace_back(), client.MemoryView(type, in_detail || mem.blocks, device));
  }
  if (mem.csv) ACCEL_TRY(SaveReports(client, device, *mem.csv));
  if (globals.json) {
    PrintJson(ViewsJson(views));
  } else {
    fmt::print("{}", in_detail ? ViewsInDetail(views, mem.blocks) : PoolsText(views));
  }
  return 0;
}

}  // namespace

Run DeclareMem(Options& options) {
  const auto mem = std::make_shared<MemOptions>();
  options.Parsed("type", "TYPE", mem->type, ParseBufferType,
                 "dram, l1, l1_small or trace. Default: a summary of all");
  options.Require("type", false);
  options.Flag("--blocks", mem->blocks, "List every block, by address");
  options.Flag("--reset-peak", mem->reset_peak, "First restart the peak at current use (admins)");
  options.Parsed(
      "--csv", "DIR", mem->csv,
      [](const std::string& text) { return absl::StatusOr<std::string>(text); },
      "Also write tt-metal's two summary reports there");
  return [mem](const Globals& globals) { return ShowMemory(*mem, globals); };
}

}  // namespace accelstat
