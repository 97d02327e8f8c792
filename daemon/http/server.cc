#include "daemon/http/server.h"

namespace accelstat {

absl::Status ParseListen(const std::string&, HttpOptions&) {
  return absl::UnimplementedError("http");
}
absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Create(const Services&,
                                                               const HttpOptions&) {
  return nullptr;
}

}  // namespace accelstat
