#include "firmware-sim/workload/network.h"

#include <filesystem>

#include "firmware-sim/workload/builtin_networks.h"
#include "proto/base/file.h"

namespace accelstat {

absl::StatusOr<Network> LoadNetwork(const std::string& name_or_path, const std::string& folder) {
  if (IsBuiltinNetwork(name_or_path)) return BuiltinNetwork(name_or_path);
  const std::string path = std::filesystem::path(folder) / name_or_path;
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxTopologyBytes);
  if (bytes.ok()) return ParseTopology(*bytes, path);
  const bool bare_name = name_or_path.find_first_of("/.") == std::string::npos;
  if (bare_name && absl::IsNotFound(bytes.status())) return BuiltinNetwork(name_or_path);
  return bytes.status();
}

}  // namespace accelstat
