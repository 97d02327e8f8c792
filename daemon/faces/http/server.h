#pragma once

#include <memory>
#include <string>

#include "daemon/services.h"
#include "proto/base/fd.h"

namespace accelstat {

struct HttpOptions {
  std::string host;  // Empty: no HTTP.
  uint16_t port = 0;
  uint32_t max_uid_series = kDefaultUidSeries;  // For each device.
};

// Parses the value of --listen into the host and the port.
absl::Status ParseListen(const std::string& text, HttpOptions& options);

struct TcpListener {
  Fd fd;
  std::string address;  // HOST:PORT, as bound.
};

absl::StatusOr<TcpListener> ListenTcp(const HttpOptions& options);

// /metrics and /healthz, served from the loop.
class HttpServer {
 public:
  // Binds at once, so that a port in use is found out before any firmware starts.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Create(const Services& services,
                                                            const HttpOptions& options);
  virtual ~HttpServer() = default;

  virtual void Start() = 0;
  virtual void AddDevice(Device& device) = 0;
  virtual void Stop() = 0;
  // HOST:PORT, with the port that was given out if 0 was asked for.
  virtual std::string address() const = 0;
};

}  // namespace accelstat
