#include "proto/probes/run_reader.h"

#include <istream>

#include "proto/base/file.h"
#include "proto/probes/json_fields.h"

namespace accelstat::ct {
namespace {

constexpr size_t kMaxRunBytes = 64 << 20;

// A descriptor as a stream, which ends early if one run goes on for too long.
class RunStream final : public std::streambuf {
 public:
  explicit RunStream(int fd) : fd_(fd) {}
  void StartRun() { run_bytes_ = 0; }
  const absl::Status& status() const { return status_; }

 private:
  int_type underflow() override {
    const absl::StatusOr<size_t> size = ReadSome(fd_, buffer_.data(), buffer_.size());
    status_.Update(size.status());
    run_bytes_ += size.value_or(0);
    if (run_bytes_ > kMaxRunBytes)
      status_.Update(Invalid("a run is at most {} bytes", kMaxRunBytes));
    if (!status_.ok() || *size == 0) return traits_type::eof();
    setg(buffer_.data(), buffer_.data(), buffer_.data() + *size);
    return traits_type::to_int_type(buffer_[0]);
  }

  int fd_;
  std::vector<char> buffer_ = std::vector<char>(64 << 10);
  size_t run_bytes_ = 0;
  absl::Status status_;
};

class RunEvents final : public nlohmann::json::json_sax_t {
 public:
  RunEvents(RunStream& stream, const std::function<void(const std::vector<Firing>&)>& on_run)
      : stream_(stream), on_run_(on_run) {}
  const absl::Status& status() const { return status_; }

  bool start_object(size_t) override {
    if (in_array_ || in_probe()) return Unexpected("an object");
    ++depth_;
    if (in_probe()) run_.push_back({key_, {}});
    return true;
  }
  bool end_object() override {
    if (depth_-- != run_depth_) return true;
    if (!run_.empty()) on_run_(run_);
    run_.clear();
    stream_.StartRun();
    return true;
  }
  bool key(std::string& text) override {
    if (std::exchange(first_key_, false) && text.starts_with("dtrace_dump")) run_depth_ = 2;
    key_ = text;
    return true;
  }
  bool number_unsigned(uint64_t value) override {
    if (!in_probe()) return Unexpected("a number");
    if (!in_array_) run_.back().values[key_] = value;
    return true;
  }
  bool start_array(size_t) override {
    return (in_probe() && !std::exchange(in_array_, true)) || Unexpected("an array");
  }
  bool end_array() override { return std::exchange(in_array_, false); }

  bool null() override { return Unexpected("null"); }
  bool boolean(bool) override { return Unexpected("a boolean"); }
  bool number_integer(int64_t) override { return Unexpected("a negative number"); }
  bool number_float(double, const std::string& text) override { return Unexpected(Quote(text)); }
  bool string(std::string&) override { return Unexpected("a string"); }
  bool binary(binary_t&) override { return Unexpected("binary data"); }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    status_ = Invalid("not JSON: {}", JsonProblem(error));
    return false;
  }

 private:
  bool in_probe() const { return depth_ == run_depth_ + 1; }
  bool Unexpected(std::string_view what) {
    status_ =
        Invalid("found {} at key {}; a run is {{probe: {{variable: unsigned number or array}}}}",
                what, Quote(key_));
    return false;
  }

  RunStream& stream_;
  const std::function<void(const std::vector<Firing>&)>& on_run_;
  std::vector<Firing> run_;
  std::string key_;
  int depth_ = 0;
  int run_depth_ = 1;
  bool first_key_ = true;
  bool in_array_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status ReadRuns(const std::string& path,
                      const std::function<void(const std::vector<Firing>&)>& on_run) {
  ACCEL_ASSIGN(const Fd fd, OpenInput(path));
  RunStream stream(fd.get());
  if (stream.sgetc() == '#') {
    return Invalid(
        "{}: this is a script or XRT's Python dump, which does not name its probes; set "
        "Debug.dtrace_output_json_format=true in xrt.ini for a JSON dump",
        Printable(path));
  }
  RunEvents events(stream, on_run);
  std::istream input(&stream);
  nlohmann::json::sax_parse(input, &events);
  return At(Printable(path), stream.status().ok() ? events.status() : stream.status());
}

}  // namespace accelstat::ct
