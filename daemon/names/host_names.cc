#include "daemon/names/host_names.h"

#include <grp.h>
#include <pwd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "daemon/store/label_table.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

using accel::v1::Labels;

constexpr size_t kMostEngineFileBytes = 16 << 20;
constexpr size_t kAccountEntryBytes = 1 << 20;  // A group's entry lists all of its members.

std::string AsLabel(std::string_view text) { return PrintableWithin(text, kMaxLabelBytes); }

nlohmann::json ReadEngineFile(const std::string& path) {
  return nlohmann::json::parse(ReadFile(path, kMostEngineFileBytes).value_or(""), nullptr, false);
}

std::string TextAt(const nlohmann::json& object, const char* key, const char* otherwise = "") {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : otherwise;
}

// Its folder of logs is NAMESPACE_NAME_UID, and none of the three may have an underscore.
std::optional<Labels> LabelsOfPod(const std::string& root, std::string_view uid) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(root + "/var/log/pods", error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string folder = entry->path().filename();
    const std::vector<std::string_view> parts = Split(folder, '_');
    if (parts.size() != 3 || parts[2] != uid) continue;
    Labels labels;
    labels.set_namespace_name(AsLabel(parts[0]));
    labels.set_name(AsLabel(parts[1]));
    return labels;
  }
  return std::nullopt;
}

// Only the name is taken: Docker's file also holds secrets, and labels that the user chose.
std::string ContainerName(const std::string& root, std::string_view id) {
  const std::string docker =
      TextAt(ReadEngineFile(root + "/etc/docker/daemon.json"), "data-root", "/var/lib/docker");
  const std::string name = TextAt(
      ReadEngineFile(fmt::format("{}{}/containers/{}/config.v2.json", root, docker, id)), "Name");
  if (!name.empty()) return name.substr(name.starts_with('/') ? 1 : 0);
  for (const char* list : {"containers.json", "volatile-containers.json"}) {
    for (const nlohmann::json& container :
         ReadEngineFile(root + "/var/lib/containers/storage/overlay-containers/" + list)) {
      if (TextAt(container, "id") != id) continue;
      for (const nlohmann::json& first : container.value("names", nlohmann::json())) {
        if (first.is_string()) return first.get<std::string>();
      }
    }
  }
  return "";
}

}  // namespace

std::optional<Labels> LabelsOfUser(uid_t uid) {
  const auto room = std::make_unique_for_overwrite<char[]>(kAccountEntryBytes);
  passwd user{}, *found_user = nullptr;
  getpwuid_r(uid, &user, room.get(), kAccountEntryBytes, &found_user);
  if (found_user == nullptr) return std::nullopt;
  Labels labels;
  labels.set_name(AsLabel(user.pw_name));
  group primary{}, *found_group = nullptr;
  getgrgid_r(user.pw_gid, &primary, room.get(), kAccountEntryBytes, &found_group);
  labels.set_group(found_group != nullptr ? AsLabel(primary.gr_name) : std::to_string(user.pw_gid));
  return labels;
}

bool HostMayName(std::string_view job) {
  return job.starts_with("pod:") || job.starts_with("container:");
}

std::optional<Labels> LabelsOfJob(const std::string& root, std::string_view job) {
  const std::string_view id = job.substr(job.find(':') + 1);
  if (job.starts_with("pod:")) return LabelsOfPod(root, id);
  Labels labels;
  labels.set_name(AsLabel(ContainerName(root, id)));
  return labels.name().empty() ? std::nullopt : std::optional(labels);
}

}  // namespace accelstat
