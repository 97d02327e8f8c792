// Errors as values: short ways to make and pass on an absl::Status.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace accelstat {

template <typename... Args>
absl::Status Error(absl::StatusCode code, fmt::format_string<Args...> format, Args&&... args) {
  return absl::Status(code, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
absl::Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// "WHAT: No such file or directory", from errno.
template <typename... Args>
absl::Status SystemError(fmt::format_string<Args...> format, Args&&... args) {
  const int error = errno;
  return Error(absl::ErrnoToStatusCode(error), "{}: {}",
               fmt::format(format, std::forward<Args>(args)...), std::strerror(error));
}

// Debian's Abseil has a string_view type of its own.
inline std::string_view Message(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// "PLACE: message", or OK unchanged.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  return status.ok() ? status : Error(status.code(), "{}: {}", place, Message(status));
}

}  // namespace accelstat

#define ACCEL_TRY(expression)                                                          \
  do {                                                                                 \
    if (::absl::Status try_status = (expression); !try_status.ok()) return try_status; \
  } while (false)

#define ACCEL_JOIN_TOKENS(a, b) a##b
#define ACCEL_JOIN(a, b) ACCEL_JOIN_TOKENS(a, b)
#define ACCEL_ASSIGN(target, expression)                                                  \
  auto ACCEL_JOIN(result_, __LINE__) = (expression);                                      \
  if (!ACCEL_JOIN(result_, __LINE__).ok()) return ACCEL_JOIN(result_, __LINE__).status(); \
  target = *std::move(ACCEL_JOIN(result_, __LINE__))
