#include "daemon/names/allocations.h"

#include "daemon/store/slots.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr int kMostNamedDevices = 1024, kMostAllocations = 4096;

// Slurm counts a node's GPUs in the order of their device files, which need not be NVML's.
std::vector<uint32_t> SlotsAsSlurmCounts(const DeviceRecords& records) {
  const bool real = !records.empty() && IsRealSlot(records.rbegin()->first);
  std::vector<uint32_t> slots;
  std::set<uint32_t> numbers;
  for (const auto& [slot, record] : records) {
    if (!record.absent() && record.has_node_number()) numbers.insert(record.node_number());
  }
  for (const auto& [slot, record] : records) {
    // A GPU that has failed keeps its place, unless another has its file by now.
    const bool counts = !record.absent() ||
                        (record.has_node_number() && numbers.insert(record.node_number()).second);
    if (IsRealSlot(slot) == real && counts) slots.push_back(slot);
  }
  std::ranges::stable_sort(slots, {}, [&records](uint32_t slot) {
    const accel::state::Device& record = records.at(slot);
    return std::tuple(record.has_node_number() ? record.node_number() : UINT32_MAX,
                      record.pci_address(), record.about().id());
  });
  return slots;
}

std::optional<uint32_t> SlotNamed(const DeviceRecords& records, const std::string& name) {
  if (name.starts_with("gpu:")) {
    const std::vector<uint32_t> slots = SlotsAsSlurmCounts(records);
    const size_t number = ParseInteger<size_t>(name.substr(4)).value_or(slots.size());
    return number < slots.size() ? std::optional(slots[number]) : std::nullopt;
  }
  for (const auto& [slot, record] : records) {
    if (record.about().served() && ParseInteger<uint32_t>(name) == record.about().index())
      return slot;
    if (name == Lower(DeviceName(slot, record)) ||
        (!name.empty() && name == Lower(record.pci_address())))
      return slot;
  }
  return std::nullopt;
}

}  // namespace

absl::Status CheckLabelRequest(const accel::v1::LabelRequest& request) {
  ACCEL_TRY(CheckJobName(request.job()));
  const accel::v1::Labels& labels = request.labels();
  for (const std::string& text :
       {labels.name(), labels.account(), labels.namespace_name(), labels.id(), labels.cluster()}) {
    if (PrintableWithin(text, kMaxLabelBytes) != text)
      return Invalid("the label {} is not printable text of up to {} bytes", Quote(text),
                     kMaxLabelBytes);
  }
  if (labels.has_group() || labels.has_runs_as())
    return Invalid("'group' and 'runs_as' cannot be given");
  if (labels.owner() == kNobodyUid) return Invalid("uid -1 cannot own a job");
  if (request.devices().names_size() > kMostNamedDevices)
    return Invalid("more than the limit of {} devices", kMostNamedDevices);
  if (request.devices().names_size() > 0 && !labels.has_owner())
    return Invalid("give owner=USER with the devices, since someone must pay for them");
  return absl::OkStatus();
}

absl::Status AddSlotsNamed(const DeviceRecords& records,
                           const accel::v1::LabelRequest::Devices& devices,
                           std::set<uint32_t>& slots) {
  absl::Status status;
  for (const std::string& name : devices.names()) {
    const std::optional<uint32_t> slot = SlotNamed(records, Lower(name));
    if (!slot) {
      status.Update(Error(absl::StatusCode::kNotFound, "there is no device {}; the rest was taken",
                          Quote(name)));
    } else if (records.at(*slot).allocations_size() >= kMostAllocations) {
      status.Update(Invalid("device {} has the limit of {} jobs", Quote(name), kMostAllocations));
    } else {
      slots.insert(*slot);
    }
  }
  return status;
}

bool SetAllocated(const Account& job, bool allocated, int64_t unix_us,
                  accel::state::Device& record) {
  bool ended = false;
  for (accel::state::Device::Allocation& allocation : *record.mutable_allocations()) {
    // A hook that gave up waiting has sent its labels twice.
    if (allocated && allocation.job() == job.job && allocation.from_unix_us() == unix_us)
      return ended;
    if (allocation.job() != job.job || allocation.until_unix_us() != INT64_MAX) continue;
    if (allocated && allocation.uid() == job.uid) return false;
    allocation.set_until_unix_us(std::max(unix_us, allocation.from_unix_us()));
    ended = true;
  }
  if (!allocated) return ended;
  std::vector<Allocation> all = RestoreAllocations(record);
  all.push_back({job, unix_us});
  SaveAllocations(all, record);
  return true;
}

std::vector<Allocation> RestoreAllocations(const accel::state::Device& record) {
  std::vector<Allocation> allocations;
  for (const auto& saved : record.allocations())
    allocations.push_back(
        {{saved.uid(), saved.job()}, saved.from_unix_us(), saved.until_unix_us()});
  return allocations;
}

void SaveAllocations(const std::vector<Allocation>& allocations, accel::state::Device& record) {
  record.clear_allocations();
  for (const auto& [account, from_us, until_us] : allocations) {
    accel::state::Device::Allocation& saved = *record.add_allocations();
    saved.set_uid(account.uid);
    saved.set_job(account.job);
    saved.set_from_unix_us(from_us);
    saved.set_until_unix_us(until_us);
  }
}

}  // namespace accelstat
