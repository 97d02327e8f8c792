#include "firmware-sim/workload/network.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "firmware-sim/workload/import/onnx/onnx.h"
#include "firmware-sim/workload/import/tflite/tflite.h"
#include "firmware-sim/workload/placement.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

enum class NetworkFormat : uint8_t { kTopology, kTflite, kOnnx };

constexpr size_t kFormatMarkBytes = 64;

struct ForeignFile {
  std::string_view mark;
  std::string_view what;
};

// By the end of the name.
constexpr ForeignFile kOtherModelFormats[] = {{".pt", "a PyTorch file"},
                                              {".pth", "a PyTorch file"},
                                              {".h5", "a Keras file"},
                                              {".keras", "a Keras file"},
                                              {".pb", "a TensorFlow file"},
                                              {".safetensors", "weights without a graph"},
                                              {".gguf", "weights without a graph"},
                                              {".mlmodel", "a Core ML file"},
                                              {".ort", "in ONNX Runtime's own format"}};

// By the first bytes: what a download often leaves under a model's name.
constexpr ForeignFile kFailedDownloads[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the model with 'git lfs pull'"},
    {"<!doctype html", "a web page; download the raw file"},
    {"<html", "a web page; download the raw file"},
    {"pk\x03\x04", "a ZIP archive; unpack the model first"}};

absl::StatusOr<NetworkFormat> FormatOf(const std::string& path, std::string_view head) {
  if (head.size() >= 8 && head.substr(4, 4) == "TFL3") return NetworkFormat::kTflite;
  const std::string ending = Lower(std::filesystem::path(path).extension().string());
  for (const auto& [mark, what] : kOtherModelFormats) {
    if (ending == mark) return Invalid("is {}; export the model as TFLite or ONNX", what);
  }
  // ONNX has no mark, but its writers begin with field 1, whose tag is a backspace.
  if (head.size() > 1 && head[0] == '\b' && head[1] != 0) return NetworkFormat::kOnnx;
  if (head.starts_with("\x1f\x8b")) return Invalid("is compressed with gzip; unpack it first");
  if (ending != ".tflite" && ending != ".onnx") return NetworkFormat::kTopology;
  if (head.empty()) return Invalid("is empty");
  const std::string start =
      Lower(head.substr(std::min(head.find_first_not_of("\r\n "), head.size())));
  for (const auto& [mark, what] : kFailedDownloads) {
    if (start.starts_with(mark)) return Invalid("is {}", what);
  }
  return ending == ".onnx" ? NetworkFormat::kOnnx : NetworkFormat::kTflite;
}

// Readers of models skip about in a file, which a pipe does not allow.
absl::StatusOr<Fd> CopyIfPipe(const std::string& path, Fd input) {
  struct stat file {};
  if (fstat(input.get(), &file) == 0 && S_ISREG(file.st_mode) && path != "-") return input;
  const absl::StatusOr<std::string> bytes = ReadToEnd(input.get(), kMaxTopologyBytes);
  if (absl::IsOutOfRange(bytes.status())) {
    return Invalid("{}; a larger model must be a file, and not a pipe", Message(bytes.status()));
  }
  ACCEL_TRY(bytes.status());
  Fd copy(memfd_create("network", MFD_CLOEXEC));
  if (!copy) return SystemError("cannot copy it");
  ACCEL_TRY(WriteAll(copy.get(), *bytes));
  lseek(copy.get(), 0, SEEK_SET);
  return copy;
}

absl::StatusOr<NetworkOrCompiled> ReadModel(NetworkFormat format, int fd, Dims& dims) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return SystemError("cannot read");
  const ModelFile file{fd, static_cast<uint64_t>(status.st_size)};
  if (format == NetworkFormat::kTflite) return ReadTflite(file, dims);
  ACCEL_ASSIGN(Network network, ReadOnnx(file, dims));
  return network;
}

template <typename T>
absl::StatusOr<T> InFile(const std::string& path, absl::StatusOr<T> result) {
  if (!result.ok()) return At(Printable(path), result.status());
  return result;
}

// Reads a topology, TFLite or ONNX file, and tells which by its first bytes, or else by its name.
// "-" is standard input. Errors and warnings start with the path.
absl::StatusOr<NetworkOrCompiled> ReadNetworkFile(const std::string& path, Dims& dims) {
  ACCEL_ASSIGN(Fd input, OpenInput(path));
  ACCEL_ASSIGN(const Fd fd, InFile(path, CopyIfPipe(path, std::move(input))));
  std::string head(kFormatMarkBytes, '\0');
  const ssize_t got = pread(fd.get(), head.data(), head.size(), 0);
  if (got < 0) return SystemError("{}: cannot read", Printable(path));
  head.resize(static_cast<size_t>(got));
  ACCEL_ASSIGN(const NetworkFormat format, InFile(path, FormatOf(path, head)));
  if (format == NetworkFormat::kTopology) {
    ACCEL_ASSIGN(const std::string text, InFile(path, ReadToEnd(fd.get(), kMaxTopologyBytes)));
    if (text.find("equeue.create_") != std::string::npos) {
      return Invalid(
          "{}: is an EQueue program, not a network; `sim` and `lower` take one whose name ends in "
          ".mlir",
          Printable(path));
    }
    ACCEL_ASSIGN(Network network, ParseTopology(text, path, dims));
    return network;
  }
  ACCEL_ASSIGN(NetworkOrCompiled model, InFile(path, ReadModel(format, fd.get(), dims)));
  if (Network* network = std::get_if<Network>(&model)) {
    network->name = path;
    for (std::string& warning : network->warnings) warning.insert(0, Printable(path) + ": ");
  }
  return model;
}

absl::StatusOr<NetworkOrCompiled> FindNetwork(const std::string& name_or_path,
                                              const std::string& folder, Dims& dims) {
  if (!IsBuiltinNetwork(name_or_path)) {
    auto read = ReadNetworkFile(std::filesystem::path(folder) / name_or_path, dims);
    // A bare word that is no file is more likely a misspelt name.
    const bool bare_name = name_or_path.find_first_of("/.") == std::string::npos;
    if (!bare_name || !absl::IsNotFound(read.status())) return read;
  }
  ACCEL_ASSIGN(Network network, BuiltinNetwork(name_or_path));
  return network;
}

}  // namespace

absl::StatusOr<NetworkOrCompiled> LoadNetworkOrCompiled(const std::string& name_or_path,
                                                        const std::string& folder,
                                                        const NetworkOptions& options) {
  Dims dims(options.dims);
  ACCEL_ASSIGN(NetworkOrCompiled found, FindNetwork(name_or_path, folder, dims));
  if (Network* network = std::get_if<Network>(&found)) {
    for (const std::string& warning : dims.UnusedWarnings()) {
      network->warnings.push_back(Printable(network->name) + ": " + warning);
    }
    ApplyOptions(options, *network);
  }
  return found;
}

absl::StatusOr<Network> LoadNetwork(const std::string& name_or_path, const std::string& folder,
                                    const NetworkOptions& options) {
  ACCEL_ASSIGN(NetworkOrCompiled found, LoadNetworkOrCompiled(name_or_path, folder, options));
  Network* network = std::get_if<Network>(&found);
  if (network == nullptr) return AskForUncompiled(name_or_path);
  ACCEL_TRY(CheckRunsOnChip(*network));
  return std::move(*network);
}

absl::Status AskForUncompiled(std::string_view path) {
  return Invalid(
      "{}: is compiled for the Edge TPU, which hides its layers; give the uncompiled .tflite file "
      "that it was made from",
      Printable(path));
}

}  // namespace accelstat
