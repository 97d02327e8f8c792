#include "driver/host/cgroup.h"

#include <algorithm>
#include <optional>
#include <span>

#include "proto/base/text.h"

namespace accelstat {
namespace {

using CgroupPath = std::span<const std::string_view>;
using JobId = std::optional<std::string>;

constexpr std::string_view kDecimal = "0123456789";
constexpr std::string_view kHex = "0123456789abcdef";
constexpr std::string_view kBase32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

bool MadeOf(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// What follows `prefix`; empty if the name lacks it.
std::string_view Following(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : "";
}

// The name that many levels above the path's last; empty above the root.
std::string_view Above(CgroupPath path, size_t levels) {
  return levels < path.size() ? path[path.size() - 1 - levels] : "";
}

// Each of the next four gives an id if the path's last name is of its kind.

JobId SlurmJobAt(CgroupPath path) {
  const std::string_view parent = Above(path, 1), grandparent = Above(path, 2);
  const bool v1 =
      parent.starts_with("uid_") && (grandparent == "slurm" || grandparent.starts_with("slurm_"));
  const bool v2 = parent == "slurmstepd.scope" || parent.ends_with("_slurmstepd.scope");
  if (const std::string_view id = Following("job_", path.back());
      (v1 || v2) && MadeOf(id, kDecimal)) {
    return std::string(id);
  }
  // From Slurm 26.05, the path has the job's unique id in place of its number.
  const std::string_view unique = Following("s", path.back());
  if (v2 && unique.size() == 13 && MadeOf(unique, kBase32)) return std::string(path.back());
  return std::nullopt;
}

JobId PodAt(CgroupPath path) {
  const std::string_view name = path.back();
  std::string uid;
  if (Above(path, 1) == "kubepods" || Above(path, 2) == "kubepods") {
    uid = Following("pod", name);
  } else if (const size_t pod = name.find("-pod", name.find("kubepods"));
             pod != std::string_view::npos) {
    const std::string_view rest = Following("-pod", name.substr(pod));
    uid = rest.substr(0, rest.find(".slice"));
    std::ranges::replace(uid, '_', '-');
  }
  // A UUID, or for a static pod a hash: 32 hex digits either way.
  std::string digits = uid;
  std::erase(digits, '-');
  if (digits.size() == 32 && MadeOf(digits, kHex)) return uid;
  return std::nullopt;
}

JobId ContainerAt(CgroupPath path) {
  std::string_view name = path.back();
  if (name.ends_with(".scope")) name = name.substr(0, name.rfind('.'));
  const auto is_id = [](std::string_view id) { return id.size() == 64 && MadeOf(id, kHex); };
  if (Above(path, 1) == "docker" && is_id(name)) return std::string(name);
  for (const char* runtime :
       {"docker-", "libpod-", "libpod-payload-", "crio-", "cri-containerd-"}) {
    if (const std::string_view id = Following(runtime, name); is_id(id)) return std::string(id);
  }
  return std::nullopt;
}

JobId UnitAt(CgroupPath path) {
  const std::string_view name = path.back();
  if (name.ends_with(".service") || name.ends_with(".scope")) return std::string(name);
  return std::nullopt;
}

struct JobKind {
  std::string_view prefix;
  JobId (*at)(CgroupPath);
  bool users_may_name = false;
  // Otherwise the outermost counts, since whoever runs in it may name those inside.
  bool innermost = false;
};
constexpr JobKind kJobKinds[] = {
    {.prefix = "slurm:", .at = SlurmJobAt},
    {.prefix = "pod:", .at = PodAt},
    {.prefix = "container:", .at = ContainerAt, .users_may_name = true},
    {.prefix = "unit:", .at = UnitAt, .users_may_name = true, .innermost = true},
};

std::optional<CgroupJob> JobIn(CgroupPath path, const JobKind& kind) {
  std::optional<CgroupJob> found;
  bool below_user = false;
  for (size_t depth = 1; depth <= path.size() && (!found || kind.innermost); ++depth) {
    // Whoever runs in a unit names the units inside it.
    if (const JobId id = kind.at(path.first(depth))) {
      found = {std::string(kind.prefix) + *id, below_user || found};
    }
    below_user |= path[depth - 1].starts_with("user@");
    if (below_user && !kind.users_may_name) break;
  }
  return found;
}

// A line is id:controllers:path, and the path may have colons of its own.
std::vector<std::string_view> CgroupPathOf(std::string_view line) {
  for (int field = 0; field < 2; ++field) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return {};
    line.remove_prefix(colon + 1);
  }
  // The kernel adds this for a process that has ended, once its cgroup is removed.
  constexpr std::string_view kDeleted = " (deleted)";
  if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
  return Split(line, '/');
}

}  // namespace

CgroupJob JobOfCgroups(std::string_view text) {
  // With cgroups v1, a job may be in one hierarchy while another shows only a login session.
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (const JobKind& kind : kJobKinds) {
    for (const std::string_view line : lines) {
      if (std::optional<CgroupJob> job = JobIn(CgroupPathOf(line), kind)) return *std::move(job);
    }
  }
  return {};
}

}  // namespace accelstat
