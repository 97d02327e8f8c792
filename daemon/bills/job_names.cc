#include "daemon/bills/job_names.h"

#include <set>

#include "proto/base/text.h"

namespace accelstat {
namespace {

using JobNames = std::set<std::string>;

constexpr size_t kJobsListed = 5;
constexpr char kAfterAnyText[] = "\xff";  // UTF-8 has no such byte.

// Each stored kind with its colon. It leaps through the index, since a year has millions of jobs.
absl::Status AddStoredKinds(Sql& part, JobNames& kinds) {
  for (std::string after;;) {
    std::string name;
    ACCEL_TRY(part.Run("SELECT name FROM jobs WHERE name > ? ORDER BY name LIMIT 1", {after},
                       [&name](const SqlRow& row) {
                         name = row.Bytes(0);
                         return absl::OkStatus();
                       }));
    if (name <= after) return absl::OkStatus();
    const size_t colon = name.find(':');
    if (colon != std::string::npos) name = *kinds.insert(name.substr(0, colon + 1)).first;
    after = name + kAfterAnyText;
  }
}

struct JobSearch {
  History::Parts parts;
  std::optional<int64_t> uid;
  Viewer viewer;
  JobNames found;

  // Adds the names from `first` to `last`, but no more than it takes to see that there are many.
  absl::Status Between(const std::string& first, const std::string& last) {
    const auto add = [this](const SqlRow& row) {
      found.insert(PrintableWithin(row.Bytes(0), kMaxJobBytes));
      return found.size() > kJobsListed ? Sql::Stop() : absl::OkStatus();
    };
    for (Sql* part : parts) {
      ACCEL_TRY(part->Run(
          "SELECT name FROM jobs WHERE name BETWEEN ?1 AND ?2 AND (uid = coalesce(?3, uid) "
          "OR EXISTS (SELECT 1 FROM labels WHERE subject = jobs.name AND owner = ?3)) "
          "AND (NOT private OR ? OR uid = ?)",
          {first, last, uid ? SqlValue(*uid) : SqlValue(), viewer.admin, viewer.uid}, add));
    }
    return absl::OkStatus();
  }
  absl::Status StartingWith(const std::string& start) {
    return Between(start, start + kAfterAnyText);
  }

  // Not every start of a name will do: job 42 must never get the bill of job 421.
  absl::Status ShortenedTo(const std::string& name) {
    // `top` ends a name that does not fit in this way.
    if (name.ends_with("...")) return StartingWith(name.substr(0, name.size() - 3));
    if ((name.starts_with("container:") || name.starts_with("pod:")) &&
        name.size() - name.find(':') > kShortIdBytes) {
      return StartingWith(name);
    }
    // PBS's server, an array's index, HTCondor's host and the suffix of a unit may be left out.
    ACCEL_TRY(StartingWith(name + "."));
    ACCEL_TRY(StartingWith(name + "["));
    return StartingWith(name + "@");
  }
};

absl::StatusOr<std::string> FindJobName(History::Parts parts, std::string_view text,
                                        std::optional<int64_t> uid, const Viewer& viewer) {
  // Time in no job, and rows such as "(idle)", can always be asked for.
  if (text.empty() || text == kIdleJob || text == kUnattributedJob || text == kOtherJobs ||
      text == kPrivateJobs) {
    return std::string(text);
  }
  JobNames kinds;
  if (text.find(':') != std::string_view::npos) {
    kinds = {""};
  } else {
    for (Sql* part : parts) ACCEL_TRY(AddStoredKinds(*part, kinds));
  }
  JobSearch search{parts, uid, viewer};
  const std::string rest(text);
  for (const std::string& kind : kinds) ACCEL_TRY(search.Between(kind + rest, kind + rest));
  if (search.found.empty()) {
    for (const std::string& kind : kinds) ACCEL_TRY(search.ShortenedTo(kind + rest));
  }

  if (search.found.size() == 1) return *search.found.begin();
  if (search.found.empty()) {
    return Error(absl::StatusCode::kNotFound, "no job{} matches {}; 'report --per job' lists them",
                 uid ? fmt::format(" of uid {}", *uid) : "", Quote(text));
  }
  const bool more = search.found.size() > kJobsListed;
  while (search.found.size() > kJobsListed) search.found.erase(std::prev(search.found.end()));
  return Invalid("{} matches several jobs; give one of {}{}", Quote(text),
                 JoinEach(search.found, ", ", std::identity()), more ? " and more" : "");
}

}  // namespace

bool JobChoice::Includes(std::string_view job, std::string_view id) const {
  if (!by_id || id.empty()) return job == name;
  const size_t kind_bytes = name.find(':') + 1;
  const std::string_view wanted = std::string_view(name).substr(kind_bytes);
  return job.starts_with(name.substr(0, kind_bytes)) && id.starts_with(wanted) &&
         (id.size() == wanted.size() || id[wanted.size()] == '_');
}

absl::StatusOr<JobChoice> FindJob(History::Parts parts, std::string_view text,
                                  std::optional<int64_t> uid, const Viewer& viewer) {
  const std::string kind(text.substr(0, text.find(':') + 1)), id(text.substr(kind.size()));
  for (Sql* part : parts) {
    ACCEL_ASSIGN(const auto labelled,
                 part->Number("SELECT 1 FROM labels WHERE (id = ?1 OR id BETWEEN ?1 || '_' AND ?1 "
                              "|| '_~') AND ?1 != '' AND substr(subject, 1, length(?2)) = ?2",
                              {id, kind}));
    if (labelled) return JobChoice{std::string(text), true};
  }
  ACCEL_ASSIGN(std::string name, FindJobName(parts, text, uid, viewer));
  return JobChoice{std::move(name)};
}

}  // namespace accelstat
