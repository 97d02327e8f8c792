// A real daemon and real firmware, on paths of their own.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "accelstat/client.h"
#include "proto/base/fd.h"
#include "tests/support/process.h"

namespace accelstat {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class TestDaemon {
 public:
  // It mounts unless `args` has --no-mount, or ends in --tree, which gets its folder. `prefix` goes
  // before the program's name.
  explicit TestDaemon(const std::string& args, const std::string& prefix = "");
  // Expects a clean exit, which under the sanitizers includes no leak.
  ~TestDaemon();

  // Starts it again on the same paths, once the old one has ended.
  void Start(const std::string& args, const std::string& prefix = "");
  int Stop(int signal);
  // Runs shell commands while the daemon is stopped, so that it finds all that they did at once.
  void WhilePaused(const std::string& commands) const;

  Process& process() const { return *process_; }
  std::string mount() const { return dir_ / "mnt"; }
  std::string socket() const { return dir_ / "socket"; }
  std::string Usage(const std::string& name) const { return mount() + "/usage/" + name; }
  std::string File(const std::string& path, int device = 0) const;

  Client Connect() const { return Must(Client::Connect(socket())); }
  // A command line.
  std::string Ctl(const std::string& args) const;
  Json CtlJson(const std::string& args) const { return Json::parse(Output(Ctl(args) + " --json")); }
  uint64_t Number(const std::string& name, uint32_t device = 0) const;
  void WaitForText(const std::string& name, const std::string& text, uint32_t device = 0) const;

 private:
  TempDir dir_;
  std::unique_ptr<Process> process_;
};

class TestFirmware {
 public:
  explicit TestFirmware(const std::string& args) { Start(args); }
  void Start(const std::string& args);

  std::string path() const { return dir_ / "device"; }
  Process& process() { return *process_; }
  // Stops it, and returns the totals of its ledger.
  Json StopForLedger();

 private:
  TempDir dir_;
  std::unique_ptr<Process> process_;
};

// Compares every counter, watermark, stack and uid of `accelctl stats --json` with a ledger.
void ExpectEqualsLedger(Json snapshot, const Json& ledger);

// Time per uid, from the text of tpu_usage. Throws unless the text is strictly well formed.
std::map<int32_t, uint64_t> ParseTpuUsage(const std::string& text);

// One layer of 16 folds: 16 x (382 + m) - 1 cycles, and 256 KiB of weights.
accel::v1::LoadNetworkRequest OneLayer(uint32_t m = 118);

// What remains to be read, `chunk` bytes at a time.
std::string ReadRest(int fd, size_t chunk);

// A daemon's socket, without the client library.
class RawSocket {
 public:
  explicit RawSocket(const std::string& path);
  int fd() const { return fd_.get(); }
  void Write(const std::string& bytes) const;
  // Nothing once the daemon has closed it.
  std::optional<accel::v1::Response> Read() const;

 private:
  Fd fd_;
};
std::string Frame(const accel::v1::Request& request);

}  // namespace accelstat
