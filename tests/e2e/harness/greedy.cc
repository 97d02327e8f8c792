#include "tests/e2e/harness/greedy.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <future>

#include "proto/abi/probe.h"

namespace accelstat {
namespace {

using accel::v1::Request;

std::string CrowdedArguments(const TempDir& dir) {
  dir.Write("small.csv", "Layer,M,N,K\na,2000,128,128\n");
  const std::string scenario = dir.Write("crowd.toml", fmt::format(R"(
    [[tenant]]
    uid = 100000
    uids = {0}
    network = "small.csv"
    rate = 50000
    count = {0}
    [[tenant]]
    uid = 100000
    network = "small.csv"
    rate = 500)",
                                                                   kCrowdUids));
  return fmt::format("--scenario {} --state {}", scenario, dir / "state");
}

// A request for a new context, without a call.
Request InNewContext(const GreedySocket& socket) {
  Request request;
  request.mutable_open_context();
  request.set_context(socket.Call(request).context().id());
  request.clear_open_context();
  return request;
}

Request LoadTinyLayers(Request request, int layers, uint64_t input_bytes = 0) {
  for (int i = 0; i < layers; ++i) {
    accel::v1::Layer& layer = *request.mutable_load_network()->add_layers();
    layer.set_m(1), layer.set_n(1), layer.set_k(1);
    layer.set_input_bytes(input_bytes);
  }
  return request;
}

// Returns the last job.
uint64_t LoadAndSubmit(const GreedySocket& socket, const Request& load, int jobs) {
  Request submit;
  submit.set_context(load.context());
  submit.mutable_submit()->set_network(socket.Call(load).network().id());
  uint64_t job = 0;
  for (int i = 0; i < jobs; ++i) job = socket.Call(submit).job().id();
  if (job == 0) throw std::runtime_error("the greedy job was refused");
  return job;
}

Request SetProbes(Request request, probe::Tracepoint site, int actions, uint32_t array_size) {
  accel::v1::Probe& probe = *request.mutable_set_probes()->add_probes();
  probe.set_site(probe::Site(site));
  for (int i = 0; i < actions; ++i) probe.add_actions()->set_array_size(array_size);
  return request;
}

std::string Repeated(Request request, int times) {
  std::string frames;
  for (int i = 1; i <= times; ++i) {
    request.set_id(static_cast<uint64_t>(i));
    frames += Frame(request);
  }
  return frames;
}

void UnreadResults(Greed& greed) {
  for (int i = 0; i < 8; ++i) {
    GreedySocket& socket = greed.Connect();
    Request request = InNewContext(socket);
    socket.Call(SetProbes(request, probe::Tracepoint::kExecuteDone, 2, 65'536));
    // The job streams for a while, so that the waits come before its end.
    const uint64_t job = LoadAndSubmit(socket, LoadTinyLayers(request, 100, 10 << 20), 1);
    request.mutable_wait_job()->set_job(job);
    socket.Write(Repeated(request, 256));
  }
}

// Each connection asks after a change, so that none shares another's answer.
void Unread(Greed& greed, const Request& request, const std::function<void()>& change,
            size_t most = SIZE_MAX) {
  for (size_t i = 1; i < std::min(greed.connections(), most); ++i) {
    const GreedySocket& socket = greed.Connect();
    socket.Write(Repeated(request, 8));
    char first = 0;
    recv(socket.fd(), &first, 1, MSG_PEEK);
    change();
  }
}

// A utilization is always asked for anew.
std::function<void()> TakeReport(const GreedySocket& socket) {
  Request get;
  get.mutable_get()->set_name("tpu_utilization");
  return [&socket, get] { socket.Call(get); };
}

void UnreadHistory(Greed& greed) {
  Request request;
  request.mutable_history()->set_by(accel::v1::HistoryRequest::MINUTE);
  // Each takes long to make and holds over 4 MB, so these are more than fill the budget.
  constexpr size_t kMostHistories = 32;
  Unread(
      greed, request, [] {}, kMostHistories);
}

void UnreadSnapshots(Greed& greed) {
  Request request;
  request.mutable_snapshot();
  Unread(greed, request, TakeReport(greed.Connect()));
}

void UnreadBlocks(Greed& greed) {
  const GreedySocket& socket = greed.Connect();
  Request allocate = InNewContext(socket), view;
  allocate.mutable_allocate()->set_size(32);
  allocate.mutable_allocate()->set_page_size(32);
  for (int batch = 0; batch < kCrowdUids / 1000; ++batch) {
    socket.Write(Repeated(allocate, 1000));
    for (int i = 0; i < 1000; ++i) socket.Read();
  }
  view.mutable_memory_view()->set_with_blocks(true);
  Unread(greed, view, [&] { socket.Call(allocate); });
}

void UnreadFiles(Greed& greed) {
  const auto change = TakeReport(greed.Connect());
  for (size_t i = 0; i < greed.connections(); ++i) {
    const Fd& file =
        greed.files.emplace_back(open(greed.daemon.Usage("tpu_usage").c_str(), O_RDONLY));
    char first = 0;
    if (read(file.get(), &first, 1) != 1) greed.files.pop_back();
    change();
  }
}

void TinyNetworks(Greed& greed) {
  const GreedySocket& socket = greed.Connect();
  greed.KeepDoing([&socket] {
    Request request = InNewContext(socket);
    const std::string loads = Repeated(LoadTinyLayers(request, 1), 1000);
    for (int batch = 0; batch < 20; ++batch) {
      socket.Write(loads);
      for (int i = 0; i < 1000; ++i) socket.Read();
    }
    request.mutable_close_context();
    socket.Call(request);
  });
}

void UnreadWatches(Greed& greed) {
  Request request;
  request.mutable_watch()->set_interval_ms(1);
  request.mutable_watch()->set_omit_uids(true);
  for (size_t i = 0; i < greed.connections(); ++i) greed.Connect().Write(Repeated(request, 256));
}

void ProbeActions(Greed& greed) {
  const GreedySocket& socket = greed.Connect();
  const Request request = InNewContext(socket);
  socket.Call(SetProbes(request, probe::Tracepoint::kExecuteDone, 65'536, 0));
  LoadAndSubmit(socket, LoadTinyLayers(request, 65'536), 4);
}

void HugeInputs(Greed& greed) {
  const GreedySocket& socket = greed.Connect();
  LoadAndSubmit(socket, LoadTinyLayers(InNewContext(socket), 1000, uint64_t{5} << 30), 4);
}

void MappedPage(Greed& greed) {
  Request request;
  request.mutable_map();
  greed.Connect().Call(request);
}

}  // namespace

void BecomeUser(uid_t uid) {
  // The C library's wrapper would change every thread.
  if (syscall(SYS_setresuid, -1, uid, -1) != 0) Must(SystemError("cannot become uid {}", uid));
}

Client ConnectAs(uid_t uid, const TestDaemon& daemon) {
  return std::async(std::launch::async,
                    [&] {
                      BecomeUser(uid);
                      return daemon.Connect();
                    })
      .get();
}

CrowdedDaemon::CrowdedDaemon() : TestDaemon(CrowdedArguments(*this)) {
  Must(Connect().Advance(std::chrono::seconds(2)));
}

GreedySocket::GreedySocket(const std::string& path) : RawSocket(path) {
  const timeval patience{.tv_sec = 1};
  setsockopt(fd(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

accel::v1::Response GreedySocket::Call(const Request& request) const {
  const std::string frame = Frame(request);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) break;
    rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  return Read().value_or(accel::v1::Response());
}

const std::vector<Greed::Way>& Greed::Ways() {
  static const std::vector<Way> ways = {
      {"MappedPage", MappedPage},       {"UnreadResults", UnreadResults},
      {"HugeInputs", HugeInputs},       {"ProbeActions", ProbeActions},
      {"TinyNetworks", TinyNetworks},   {"UnreadBlocks", UnreadBlocks},
      {"UnreadHistory", UnreadHistory}, {"UnreadSnapshots", UnreadSnapshots},
      {"UnreadFiles", UnreadFiles},     {"UnreadWatches", UnreadWatches}};
  return ways;
}

Greed::Greed(const TestDaemon& target, const Way& way, size_t connections)
    : daemon(target), connections_(connections) {
  std::async(std::launch::async, [&] {
    BecomeUser(kGreedyUid);
    way.begin(*this);
  }).get();
}

void Greed::KeepDoing(std::function<void()> work) {
  thread_ = std::jthread([work = std::move(work)](const std::stop_token& stop) {
    while (!stop.stop_requested()) work();
  });
}

Greed::~Greed() {
  thread_.request_stop();
  for (const GreedySocket& socket : sockets_) shutdown(socket.fd(), SHUT_RDWR);
}

std::deque<Greed> AllGreed(const TestDaemon& daemon, size_t connections_each) {
  std::deque<Greed> all;
  for (const Greed::Way& way : Greed::Ways()) all.emplace_back(daemon, way, connections_each);
  return all;
}

}  // namespace accelstat
