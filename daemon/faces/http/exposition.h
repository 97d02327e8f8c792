#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace accelstat {

// How many decimal places turn a whole number into its base unit.
enum class Scale : uint8_t { kOne = 0, kCenti = 2, kMilli = 3, kMicro = 6, kNano = 9 };

// `,name="value"`. The value must be valid UTF-8.
std::string ExtraLabel(std::string_view name, std::string_view value);

// Builds one page in Prometheus's text format 0.0.4: call Family, then add its samples.
class Exposition {
 public:
  explicit Exposition(size_t bytes) { text_.reserve(bytes); }

  // Starts a metric family, for the samples that follow. A name ending in _total makes a counter.
  void Family(std::string_view name, std::string_view help, Scale scale = Scale::kOne);
  // Labels the samples that follow, until the next family.
  void ForDevice(uint32_t index);

  void Sample(uint64_t value, std::string_view extra_labels = {});
  // A sample of 1, with labels but no device.
  void Info(std::string_view labels) {
    text_ += fmt::format("{}{{{}}} 1\n", name_, labels.substr(1));
  }
  void SignedSample(int32_t value);
  // With one more label, whose value is a number.
  void Sample(uint64_t value, std::string_view label, int64_t number);

  std::string Take() { return std::move(text_); }

 private:
  void Append(const fmt::format_int& digits) { text_.append(digits.data(), digits.size()); }
  void EndWith(uint64_t value);

  std::string text_;
  std::string name_;
  std::string device_;  // `name{device="0"`, or empty.
  Scale scale_ = Scale::kOne;
};

}  // namespace accelstat
