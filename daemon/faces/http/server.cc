#include "daemon/faces/http/server.h"

#include <netdb.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "daemon/background_work.h"
#include "daemon/faces/http/connection.h"
#include "daemon/faces/http/metrics_page.h"

namespace accelstat {
namespace {

// Past either limit the longest-idle client is closed, so idle ones cannot lock a scraper out.
constexpr size_t kMaxHttpConnections = 128;
constexpr size_t kMaxHeldBytes = 32 << 20;
constexpr size_t kUserAgentBytes = 128;  // Only this much is used to tell scrapers apart.

std::string HostOf(const sockaddr_storage& address, socklen_t size) {
  char host[NI_MAXHOST] = "";
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), size, host, sizeof host, nullptr, 0,
              NI_NUMERICHOST);
  return host;
}

class MetricsServer final : public HttpServer {
 public:
  MetricsServer(const Services& services, TcpListener listener, uint32_t max_uid_series)
      : services_(services),
        listener_(std::move(listener)),
        page_({}, max_uid_series),
        watch_(services.loop, [this] { Accept(); }),
        pause_(services.loop),
        replies_(services.loop) {}
  ~MetricsServer() override { Stop(); }

  void Start() override {
    for (Device* device : services_.devices) AddDevice(*device);
    watch_.Start(listener_.fd.get());
  }

  void AddDevice(Device& device) override {
    if (services_.store == nullptr) return page_.AddDevice(device);
    page_.AddDevice(device, services_.store->series(device.index()),
                    &services_.store->job_series(device.index()),
                    &services_.store->holder_series(device.index()));
    page_.ShowUserNames(services_.store->user_names());
  }

  void Stop() override {
    watch_.Stop();
    listener_.fd.Reset();
    for (const auto& connection : std::exchange(connections_, {})) connection->Close();
  }

  std::string address() const override { return listener_.address; }

 private:
  using Status = HttpConnection::Status;
  struct HttpPeer {
    std::string host;
    Scrapers::Visit visit;
  };

  void Accept() {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    Fd socket(accept4(listener_.fd.get(), reinterpret_cast<sockaddr*>(&address), &size,
                      SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
      // Out of descriptors: the client stays in the backlog, and asking again at once would spin.
      if (log_limit_.Allow()) spdlog::warn("cannot accept an HTTP client: {}", strerror(errno));
      watch_.Stop();
      return After(pause_, std::chrono::milliseconds(100), [this] {
        if (listener_.fd) watch_.Start(listener_.fd.get());
      });
    }
    std::erase_if(connections_, [](const auto& connection) { return !connection->open(); });
    if (connections_.size() >= kMaxHttpConnections) CloseQuietest(0);
    const auto peer = std::make_shared<HttpPeer>(HttpPeer{HostOf(address, size)});
    connections_.push_back(std::make_shared<HttpConnection>(
        services_.loop,
        [this, peer](HttpConnection& from, std::string_view path) { Enqueue(from, peer, path); }));
    connections_.back()->Start(std::move(socket));
  }

  // Closes the longest-idle client that holds `bytes` or more (one must), and returns its bytes.
  size_t CloseQuietest(size_t bytes) {
    // A client that is waiting for our reply is not idle, so it is closed last.
    const auto rank = [](const HttpConnection& c) {
      return std::pair(c.awaits_reply(), c.active_at());
    };
    HttpConnection* quietest = nullptr;
    for (const auto& connection : connections_) {
      if (connection->held_bytes() < bytes) continue;
      if (!quietest || rank(*connection) < rank(*quietest)) quietest = connection.get();
    }
    const size_t held = quietest->held_bytes();
    quietest->Close();
    return held;
  }

  // Replies are made one at a time, so that many clients load the loop no more than one does.
  void Enqueue(HttpConnection& connection, const std::shared_ptr<HttpPeer>& peer,
               std::string_view path) {
    const auto reply = [this, weak = connection.weak_from_this(), peer, path = std::string(path)] {
      const auto client = weak.lock();
      if (client && client->open()) Route(*client, *peer, path);
    };
    RefreshAll(services_.devices, Freshness::kMaxAge, [this, reply] { replies_.Add(reply); });
  }

  void Route(HttpConnection& client, HttpPeer& peer, std::string_view path) {
    if (path == "/metrics") return SendMetrics(client, peer);
    if (path == "/healthz") return SendHealth(client);
    client.Reply(Status::not_found, "not found; try /metrics or /healthz\n");
  }

  void SendMetrics(HttpConnection& client, HttpPeer& peer) {
    SeriesCounts introduced = page_.CountSeries();
    if (client.wants_body()) {
      const std::string name =
          fmt::format("{} {}", peer.host, client.user_agent().substr(0, kUserAgentBytes));
      introduced = scrapers_.Note(name, peer.visit, introduced);
    }
    std::string text = page_.Render(StateFailing(), introduced);
    size_t held = 0;
    for (const auto& connection : connections_) held += connection->held_bytes();
    while (held > 0 && held + text.size() > kMaxHeldBytes) held -= CloseQuietest(1);
    client.Reply(Status::ok, std::move(text), "text/plain; version=0.0.4; charset=utf-8");
  }

  void SendHealth(HttpConnection& client) const {
    // The reason names local paths, which are not for the network.
    std::string text = StateFailing() ? "state: not being saved; see accelctl status\n" : "";
    DevicesVerdict verdict;
    for (const Device* device : services_.devices) {
      const std::string_view status = StatusName(device->health().status);
      verdict.Add(status);
      text += fmt::format("accel{}: {}\n", device->index(), status);
    }
    if (!verdict.any_present()) text += "no device is there; see accelctl status\n";
    const bool well = verdict.well() && !StateFailing();
    client.Reply(well ? Status::ok : Status::service_unavailable, std::move(text));
  }

  bool StateFailing() const { return services_.store && !services_.store->problem().empty(); }

  const Services& services_;
  TcpListener listener_;
  MetricsPage page_;
  ReadWatch watch_;
  Timer pause_;
  BackgroundWork replies_;
  Scrapers scrapers_;
  RateLimit log_limit_;
  std::vector<std::shared_ptr<HttpConnection>> connections_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Create(const Services& services,
                                                               const HttpOptions& options) {
  ACCEL_ASSIGN(TcpListener listener, ListenTcp(options));
  return std::make_unique<MetricsServer>(services, std::move(listener), options.max_uid_series);
}

}  // namespace accelstat
