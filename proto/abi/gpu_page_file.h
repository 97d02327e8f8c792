#pragma once

#include <memory>

#include "proto/abi/gpu_page.h"
#include "proto/base/status.h"

namespace accelstat {

// The writer's side of one GPU's page. When it goes, readers find that the driver is not loaded.
class GpuPageFile {
 public:
  // Makes the folder if need be. The page of a killed daemon is used again, so its readers go on.
  static absl::StatusOr<std::unique_ptr<GpuPageFile>> Create(const std::string& folder,
                                                             uint32_t index);
  GpuPageFile(std::string path, gpu::Page& page) : path_(std::move(path)), page_(page) {}
  GpuPageFile(const GpuPageFile&) = delete;
  ~GpuPageFile();

  void Publish(const gpu::State& state) { gpu::Publish(state, page_); }

 private:
  std::string path_;
  gpu::Page& page_;
};

}  // namespace accelstat
