#include "proto/probes/compile.h"

namespace accelstat {

absl::StatusOr<CompiledProbes> CompileProbes(std::string_view, std::string_view, size_t) {
  return absl::UnimplementedError("probes");
}
absl::StatusOr<std::string> GenerateProbeScript(const std::vector<std::string>&, std::string_view) {
  return absl::UnimplementedError("probes");
}

}  // namespace accelstat
