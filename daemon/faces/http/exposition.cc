#include "daemon/faces/http/exposition.h"

namespace accelstat {

std::string ExtraLabel(std::string_view name, std::string_view value) {
  std::string label = "," + std::string(name) + "=\"";
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

void Exposition::Family(std::string_view name, std::string_view help, Scale scale) {
  name_ = name;
  device_.clear();
  scale_ = scale;
  text_.append("# HELP ").append(name).append(" ").append(help).append(".\n# TYPE ").append(name);
  text_.append(name.ends_with("_total") ? " counter\n" : " gauge\n");
}

void Exposition::ForDevice(uint32_t index) {
  device_.assign(name_).append("{device=\"").append(fmt::format_int(index).c_str()) += '"';
}

void Exposition::Sample(uint64_t value, std::string_view extra_labels) {
  if (device_.empty()) {
    text_.append(name_) += ' ';
  } else {
    text_.append(device_).append(extra_labels).append("} ");
  }
  EndWith(value);
}

void Exposition::Sample(uint64_t value, std::string_view label, int64_t number) {
  text_.append(device_) += ',';
  text_.append(label).append("=\"");
  Append(fmt::format_int(number));
  text_.append("\"} ");
  EndWith(value);
}

void Exposition::SignedSample(int32_t value) {
  Sample(static_cast<uint64_t>(std::abs(int64_t{value})));
  if (value < 0) text_.insert(text_.rfind(' ') + 1, 1, '-');
}

// The point is moved in the text, since a double would round totals above 2^53.
void Exposition::EndWith(uint64_t value) {
  auto places = static_cast<size_t>(scale_);
  for (; places > 0 && value % 10 == 0; --places) value /= 10;
  const fmt::format_int digits(value);
  if (places == 0) {
    Append(digits);
  } else if (digits.size() <= places) {
    text_.append("0.").append(places - digits.size(), '0');
    Append(digits);
  } else {
    const size_t whole = digits.size() - places;
    text_.append(digits.data(), whole) += '.';
    text_.append(digits.data() + whole, places);
  }
  text_ += '\n';
}

}  // namespace accelstat
