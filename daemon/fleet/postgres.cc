#include "daemon/fleet/postgres.h"

#include <absl/strings/ascii.h>
#include <dlfcn.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>

#include "proto/base/job_name.h"

// One of libpq's functions, with the type that its header gives.
#define ACCEL_PQ(name)                                                                       \
  [] {                                                                                       \
    static const auto function = reinterpret_cast<decltype(&(name))>(dlsym(Libpq(), #name)); \
    return function;                                                                         \
  }()

namespace accelstat {
namespace {

constexpr size_t kMaxUrlBytes = 4096, kMaxServerErrorBytes = 512;

void* Libpq() {
  static void* const library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  return library;
}

absl::Status RequireLibpq() {
  if (Libpq() != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError("a fleet needs libpq.so.5; on Debian, install libpq5");
}

}  // namespace

absl::StatusOr<std::string> ParseFleetUrl(const std::string& text) {
  ACCEL_TRY(RequireLibpq());
  if (text.size() > kMaxUrlBytes) return Invalid("the URL has more than {} bytes", kMaxUrlBytes);
  // libpq would take a password with a '/' or an '@' for a port, and name it in its error.
  const size_t scheme = text.find("://");
  const std::string before_options = text.substr(0, text.find('=', text.find('?')));
  const size_t at = before_options.rfind('@');
  bool has_secret =
      scheme != std::string::npos && at != std::string::npos && text.find(':', scheme + 1) < at;
  char* complaint = nullptr;
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      ACCEL_PQ(PQconninfoParse)(text.c_str(), &complaint), ACCEL_PQ(PQconninfoFree));
  // Its complaint quotes the text.
  const bool may_repeat = complaint != nullptr && Lower(text).find("pass") == std::string::npos;
  const std::string why = may_repeat ? ": " + Printable(Trim(complaint)) : "";
  ACCEL_PQ(PQfreemem)(complaint);
  for (const PQconninfoOption* one = options.get(); one != nullptr && one->keyword != nullptr;
       ++one) {
    has_secret |= one->val != nullptr && one->dispchar[0] == '*';
  }
  if (has_secret) {
    return Invalid(
        "the URL has a password, which any user could read in the process list; put it in "
        "~/.pgpass, $PGPASSFILE or a service file");
  }
  if (options && !Trim(text).empty()) return text;
  return Invalid("it is not a URL such as postgresql://USER@HOST/DATABASE, nor service=NAME{}",
                 why);
}

std::string_view PgRow::Raw(int column) const {
  return ACCEL_PQ(PQgetvalue)(result_, row_, column);
}
std::string PgRow::Text(int column) const { return PrintableWithin(Raw(column), kMaxJobBytes); }
std::optional<int64_t> PgRow::Optional(int column) const {
  return ParseInteger<int64_t>(Raw(column));
}
uint64_t PgRow::Unsigned(int column) const {
  return Raw(column).empty() ? 0 : ParseInteger<uint64_t>(Raw(column)).value_or(UINT64_MAX);
}

absl::StatusOr<std::unique_ptr<Postgres>> Postgres::Connect(
    const std::string& url, std::optional<Clock::duration> patience) {
  ACCEL_TRY(RequireLibpq());
  // What the URL says overrides those before it.
  const char* const keys[] = {"connect_timeout", "fallback_application_name", "dbname",
                              "client_encoding", nullptr};
  const char* const values[] = {"10", "accelstat", url.c_str(), "UTF8", nullptr};
  auto server = std::make_unique<Postgres>(ACCEL_PQ(PQconnectdbParams)(keys, values, 1), patience);
  if (ACCEL_PQ(PQstatus)(server->connection_) != CONNECTION_OK) return server->Failure();
  ACCEL_PQ(PQsetnonblocking)(server->connection_, 1);
  ACCEL_PQ(PQsetNoticeProcessor)
  (
      server->connection_, [](void*, const char*) {}, nullptr);
  return server;
}

Postgres::~Postgres() { ACCEL_PQ(PQfinish)(connection_); }

absl::Status Postgres::Failure(const pg_result* result) const {
  const auto field = [result](int code) -> std::string {
    const char* text = ACCEL_PQ(PQresultErrorField)(result, code);
    return text != nullptr ? text : "";
  };
  std::string message = field(PG_DIAG_MESSAGE_PRIMARY);
  if (message.empty()) message = ACCEL_PQ(PQerrorMessage)(connection_);
  std::ranges::replace(message, '\n', ' ');
  std::ranges::replace(message, '\t', ' ');
  absl::RemoveExtraAsciiWhitespace(&message);
  const std::string state = field(PG_DIAG_SQLSTATE);
  const char* advice = state == "3F000" || state == "42P01" ? "; run 'accelctl fleet init' first"
                       : state == "42501"
                           ? "; a host needs the role accelstat_host, a reader accelstat_reader, "
                             "and 'fleet init' the database's owner"
                           : "";
  return Error(absl::StatusCode::kUnavailable, "the fleet's server: {}{}",
               PrintableWithin(message, kMaxServerErrorBytes), advice);
}

absl::Status Postgres::AwaitResult() {
  for (int unsent = 0;
       (unsent = ACCEL_PQ(PQflush)(connection_)) != 0 || ACCEL_PQ(PQisBusy)(connection_) != 0;) {
    if (unsent < 0) return Failure();
    pollfd socket{ACCEL_PQ(PQsocket)(connection_),
                  static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0)), 0};
    if (poll(&socket, 1, patience_ ? static_cast<int>(ToNs(*patience_) / 1'000'000) : -1) == 0) {
      return absl::DeadlineExceededError("the fleet's server does not answer");
    }
    if (ACCEL_PQ(PQconsumeInput)(connection_) == 0) return Failure();
  }
  return absl::OkStatus();
}

absl::Status Postgres::Run(const std::string& statement, const std::vector<std::string>& values,
                           const OnRow& on_row) {
  std::vector<const char*> texts(values.size());
  std::ranges::transform(values, texts.begin(),
                         [](const std::string& value) { return value.c_str(); });
  const int sent = values.empty()
                       ? ACCEL_PQ(PQsendQuery)(connection_, statement.c_str())
                       : ACCEL_PQ(PQsendQueryParams)(connection_, statement.c_str(),
                                                     static_cast<int>(texts.size()), nullptr,
                                                     texts.data(), nullptr, nullptr, 0);
  if (sent == 0) return Failure();
  for (absl::Status status;;) {
    ACCEL_TRY(AwaitResult());
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(ACCEL_PQ(PQgetResult)(connection_),
                                                                ACCEL_PQ(PQclear));
    if (!result) return status;
    if (ACCEL_PQ(PQresultStatus)(result.get()) == PGRES_FATAL_ERROR)
      status.Update(Failure(result.get()));
    const int rows = on_row ? ACCEL_PQ(PQntuples)(result.get()) : 0;
    for (int row = 0; row < rows; ++row) on_row({result.get(), row});
  }
}

absl::StatusOr<std::optional<int64_t>> Postgres::Number(const std::string& statement,
                                                        const std::vector<std::string>& values) {
  std::optional<int64_t> number;
  ACCEL_TRY(Run(statement, values, [&number](const PgRow& row) { number = row.Optional(0); }));
  return number;
}

}  // namespace accelstat
