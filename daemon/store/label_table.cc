#include "daemon/store/label_table.h"

#include "daemon/store/device_tables.h"
#include "daemon/store/usage_table.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

using accel::v1::Labels;
using StoredVersions = std::map<int64_t, Labels>;

constexpr int64_t kFoundSince = -1;

// The message names its subject too, so that the checksum covers it.
absl::Status AddVersions(Sql& sql, const std::string& subject, StoredVersions& versions) {
  return sql.Run("SELECT * FROM labels WHERE subject = ?", {subject}, [&](const SqlRow& row) {
    accel::v1::LabelRequest stored;
    if (!IsIntactMessage(row) || !stored.ParseFromString(std::string(row.Bytes(1))) ||
        stored.job() != subject) {
      return absl::DataLossError("a label is damaged");
    }
    versions[row.Number(0)].MergeFrom(stored.labels());
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status WriteLabels(Sql& sql, const LabelChange& change) {
  StoredVersions versions;
  ACCEL_TRY(AddVersions(sql, change.subject, versions));
  int64_t since = change.reach == LabelChange::kFound
                      ? kFoundSince
                      : std::max<int64_t>(PeriodStart(change.unix_s, kQuarterSeconds), 0);
  const bool has_latest = !versions.empty() && versions.rbegin()->first != kFoundSince;
  if (has_latest && change.reach == LabelChange::kLatest) since = versions.rbegin()->first;
  if (const auto after = versions.upper_bound(since);
      after != versions.begin() &&
      std::prev(after)->second.SerializeAsString() == change.labels.SerializeAsString()) {
    return absl::OkStatus();
  }
  accel::v1::LabelRequest stored;
  stored.set_job(change.subject);
  Labels& labels = *stored.mutable_labels() = versions[since];
  labels.MergeFrom(change.labels);
  const std::string bytes = stored.SerializeAsString();
  // A job's first version also holds for the time before it.
  ACCEL_ASSIGN(const auto first_used,
               sql.Number("SELECT min(first_unix_s) FROM jobs WHERE name = ?", {change.subject}));
  const bool reaches_back = versions.upper_bound(kFoundSince) == versions.find(since);
  if (first_used || change.subject.starts_with(':')) {
    ACCEL_TRY(MarkUnsentFrom(
        sql, first_used && reaches_back ? *first_used : std::max(since, first_used.value_or(0))));
  }
  const auto text = [](bool has, const std::string& value) {
    return has ? SqlValue(value) : SqlValue();
  };
  // The columns after the subject repeat the message, for people's own queries.
  return sql.Run(
      "REPLACE INTO labels VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {since, Blob{bytes}, RowCrc(since, bytes), change.subject,
       text(labels.has_name(), labels.name()), text(labels.has_account(), labels.account()),
       text(labels.has_namespace_name(), labels.namespace_name()),
       labels.has_owner() ? SqlValue(ShownUid(labels.owner())) : SqlValue(),
       text(labels.has_id(), labels.id()), text(labels.has_group(), labels.group()),
       text(labels.has_cluster(), labels.cluster())});
}

absl::StatusOr<LabelVersions> LabelVersions::Read(std::span<Sql* const> parts,
                                                  const std::string& subject) {
  StoredVersions stored;
  for (Sql* part : parts) ACCEL_TRY(AddVersions(*part, subject, stored));
  LabelVersions read;
  Labels so_far;
  for (bool reaches_back = !subject.starts_with(':'); const auto& [since, labels] : stored) {
    so_far.MergeFrom(labels);
    read.versions_[reaches_back ? INT64_MIN : since] = so_far;
    reaches_back &= since == kFoundSince;
  }
  return read;
}

const Labels* LabelVersions::At(int64_t unix_s) const {
  const auto after = versions_.upper_bound(unix_s);
  return after == versions_.begin() ? nullptr : &std::prev(after)->second;
}

}  // namespace accelstat
