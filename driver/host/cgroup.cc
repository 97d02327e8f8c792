#include "driver/host/cgroup.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat {
namespace {

using JobRank = JobKind::Rank;

constexpr size_t kMaxKindBytes = 16, kMaxPatternBytes = 256, kMaxKnownBytes = 1 << 20;

// docs/guide/bills.md lists these. Of two that begin at the same name, the earlier one counts.
std::vector<JobKind> BuiltInJobKinds() {
  const std::string container = "(.*:|(docker|libpod|libpod-payload|crio|cri-containerd|nerdctl)-)";
  return {
      {"lxc", "(lxc|lxc[.]payload)/(.+)", JobRank::kSealed, true},
      {"lxc", "lxc[.]payload[.](.+)", JobRank::kSealed, true},
      {"slurm", "slurm(_.*)?/uid_.*/job_([0-9]+)"},
      {"slurm", "(.*_)?slurmstepd[.]scope/job_([0-9]+)"},
      // From Slurm 26.05, the path has the job's unique id in place of its number.
      {"slurm", "(.*_)?slurmstepd[.]scope/(s[0-9A-HJKMNP-TV-Z]{13})"},
      {"pbs", "(pbs_jobs|pbspro)[.]service/(jobid|jobs)/([0-9].*)"},
      {"pbs", "pbspro[.]slice/pbspro-([0-9].*)[.]slice"},
      {"lsf", "lsf/.+/job[.]([0-9][^.]*)[.].*"},
      {"lsf", "lsf/.+/job[.]([0-9][^.]*)"},
      {"htcondor", "htcondor/.*_(slot[0-9].*)"},
      // A UUID, or a static pod's hash. A reader in a pod sees ".." in place of "kubepods".
      {"pod", "(kubepods|burstable|besteffort|[.][.])/pod([0-9a-f-]{32,36})", JobRank::kPod},
      {"pod", ".*kubepods.*-pod([0-9a-f_]{32,36})[.]slice.*", JobRank::kPod},
      {"container", container + "?([0-9a-f]{64})", JobRank::kContainer, true},
      {"container", container + "([0-9a-f]{64})[.]scope", JobRank::kContainer, true},
      {"unit", "(.*[.]service|.*[.]scope)", JobRank::kUnit, true},
  };
}

// Paths and patterns are matched with a line for each name, so that '.' stays within one name.
std::string NamesAsLines(std::string_view path) {
  std::string lines(path);
  std::ranges::replace(lines, '/', '\n');
  return lines;
}

// The C library's matcher, unlike std::regex, takes no stack for each character.
absl::StatusOr<std::shared_ptr<const regex_t>> CompileJobPattern(std::string_view pattern) {
  auto regex = std::make_unique<regex_t>();
  const std::string whole_names = "\n(" + NamesAsLines(pattern) + ")$";
  if (const int error = regcomp(regex.get(), whole_names.c_str(), REG_EXTENDED | REG_NEWLINE)) {
    char why[128];
    regerror(error, regex.get(), why, sizeof why);
    return Invalid("{} is not an extended regular expression: {}", Quote(pattern), why);
  }
  return std::shared_ptr<regex_t>(regex.release(), [](regex_t* compiled) {
    regfree(compiled);
    delete compiled;
  });
}

struct JobMatch {
  size_t start, end;
  std::string id;
};

// The first match in `path` from that offset on.
std::optional<JobMatch> FindJob(const regex_t& regex, std::string_view path, size_t from) {
  const std::string_view rest = path.substr(from);
  std::vector<regmatch_t> groups(regex.re_nsub + 1);
  if (regexec(&regex, NamesAsLines(rest).c_str(), groups.size(), groups.data(), 0) != 0 ||
      groups.back().rm_so == groups.back().rm_eo) {
    return std::nullopt;
  }
  return JobMatch{from + static_cast<size_t>(groups[0].rm_so),
                  from + static_cast<size_t>(groups[0].rm_eo),
                  {rest.begin() + groups.back().rm_so, rest.begin() + groups.back().rm_eo}};
}

// A line is id:controllers:path, and the path may have colons of its own.
std::string_view CgroupPathOf(std::string_view line) {
  for (int field = 0; field < 2; ++field) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return {};
    line.remove_prefix(colon + 1);
  }
  // The kernel adds this for a process that has ended, once its cgroup is removed.
  constexpr std::string_view kDeleted = " (deleted)";
  if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
  return line;
}

// Where the names that a user chooses begin, or npos.
size_t EndOfUserManager(std::string_view path) {
  const size_t manager = path.find("/user@");
  return manager == std::string_view::npos ? manager : path.find('/', manager + 1);
}

absl::Status CheckSitePattern(std::string_view kind, std::string_view pattern) {
  if (kind.empty() || kind.size() > kMaxKindBytes ||
      kind.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string_view::npos) {
    return Invalid("{} is not a kind; use 1 to {} small letters, digits and '-'", Quote(kind),
                   kMaxKindBytes);
  }
  if (pattern.size() > kMaxPatternBytes) {
    return Invalid("a pattern has at most {} bytes", kMaxPatternBytes);
  }
  if (pattern.starts_with('/') || pattern.ends_with('/')) {
    return Invalid("{} begins or ends with '/'; leave that out, since whole names are matched",
                   Quote(pattern));
  }
  // With back-references, a cgroup's name could make the search take very long.
  for (size_t at = 0; at + 1 < pattern.size(); ++at) {
    if (pattern[at] != '\\') continue;
    const char escaped = pattern[++at];
    if (escaped >= '1' && escaped <= '9') return Invalid("a pattern may have no back-reference");
  }
  return absl::OkStatus();
}

}  // namespace

JobKinds::JobKinds() {
  for (const JobKind& kind : BuiltInJobKinds()) {
    rows_.push_back({kind, CompileJobPattern(kind.pattern).value()});
  }
}

absl::Status JobKinds::AddSitePattern(std::string_view text) {
  if (site_rows_ == kMaxSitePatterns) return Invalid("at most {} patterns", kMaxSitePatterns);
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return Invalid("{} is not KIND=PATTERN; an example is 'sge=sge/job_([0-9]+)'", Quote(text));
  }
  Row row{{std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))}};
  ACCEL_TRY(CheckSitePattern(row.kind.name, row.kind.pattern));
  ACCEL_ASSIGN(row.regex, CompileJobPattern(row.kind.pattern));
  if (row.regex->re_nsub < 2) {
    return Invalid("{} gives no id; put the job's id in parentheses", Quote(row.kind.pattern));
  }
  rows_.insert(rows_.begin() + static_cast<ptrdiff_t>(site_rows_++), std::move(row));
  return absl::OkStatus();
}

CgroupJob JobKinds::JobOf(std::string_view cgroups) const {
  const std::lock_guard lock(mutex_);
  if (known_bytes_ > kMaxKnownBytes) {
    known_.clear();
    known_bytes_ = 0;
  }
  const auto [entry, added] = known_.try_emplace(std::string(cgroups));
  if (added) {
    known_bytes_ += sizeof *entry + cgroups.size();
    entry->second = Search(cgroups);
  }
  return entry->second;
}

CgroupJob JobKinds::Search(std::string_view cgroups) const {
  CgroupJob best;
  std::pair<JobRank, size_t> best_place{JobRank::kUnit, SIZE_MAX};
  // With cgroups v1, a job may be in one hierarchy while another shows only a login session.
  for (const std::string_view line : Split(cgroups, '\n')) {
    const std::string_view path = CgroupPathOf(line);
    const size_t users_own = EndOfUserManager(path);
    for (const auto& [kind, regex] : rows_) {
      std::optional<JobMatch> match =
          FindJob(*regex, kind.users_may_name ? path : path.substr(0, users_own), 0);
      if (!match) continue;
      bool named_by_user = match->end > users_own;
      std::pair place(named_by_user ? JobRank::kUsersOwn : kind.rank, match->start);
      if (kind.rank == JobRank::kUnit) {
        place = {JobRank::kUnit, 0};
        while (std::optional<JobMatch> inner = FindJob(*regex, path, match->end)) {
          match = std::move(inner);
          named_by_user = true;  // Whoever runs in a unit names the units inside it.
        }
      }
      if (best_place <= place) continue;
      // A slice's name has '_' for the '-' of a pod's UID.
      if (kind.rank == JobRank::kPod) std::ranges::replace(match->id, '_', '-');
      best = {kind.name + ":" + match->id, named_by_user};
      best_place = place;
    }
  }
  return best;
}

bool IsSchedulersJob(std::string_view job) {
  constexpr std::string_view kOthers[] = {"unit:", "container:", "pod:", "lxc:"};
  return !job.empty() && std::ranges::none_of(kOthers, [job](std::string_view kind) {
    return job.starts_with(kind);
  });
}

std::optional<uid_t> UserOfCgroups(std::string_view cgroups) {
  constexpr std::string_view kUserSlice = "/user.slice/user-";
  for (const std::string_view line : Split(cgroups, '\n')) {
    std::string_view path = CgroupPathOf(line);
    while (path.starts_with("/../")) path.remove_prefix(3);
    if (!path.starts_with(kUserSlice)) continue;
    path.remove_prefix(kUserSlice.size());
    return ParseInteger<uid_t>(path.substr(0, path.find(".slice")));
  }
  return std::nullopt;
}

}  // namespace accelstat
