#include "driver/device/attribute.h"

#include "proto/base/text.h"

namespace accelstat {

std::shared_ptr<const std::string> Attribute::Text(const Viewer& viewer) const {
  if (std::shared_ptr<const std::string> current = Current()) return current;
  return Share(show_to ? show_to(viewer) : show(), version ? version() : 0);
}

std::shared_ptr<const std::string> Attribute::Current() const {
  return version && !show_to && version() == shared_version ? shared_text.lock() : nullptr;
}

std::shared_ptr<const std::string> Attribute::Share(std::string text, uint64_t its_version) const {
  std::shared_ptr<const std::string> shared = shared_text.lock();
  if (!shared || *shared != text) {
    text.shrink_to_fit();  // Its readers pay for its capacity.
    shared = std::make_shared<const std::string>(std::move(text));
  }
  shared_text = shared;
  shared_version = its_version;
  return shared;
}

absl::StatusOr<const Attribute*> FindAttribute(const Attributes& attributes,
                                               std::string_view name) {
  const auto short_name = [](std::string_view path) {
    return path.starts_with(kUsageFolder) ? path.substr(kUsageFolder.size()) : path;
  };
  for (const Attribute& attribute : attributes) {
    if (attribute.path == name || short_name(attribute.path) == name) return &attribute;
  }
  std::vector<std::string_view> names;
  for (const Attribute& attribute : attributes) names.push_back(short_name(attribute.path));
  return Error(absl::StatusCode::kNotFound, "no file is named {}; {}", Quote(name),
               Suggest(short_name(name), names));
}

}  // namespace accelstat
