// Draws for use inside a RapidCheck property.
#pragma once

#include <rapidcheck.h>

#include <cstdint>
#include <vector>

namespace accelstat {

// From the whole range, however small RapidCheck's size is.
inline uint32_t PickBelow(uint64_t end) {
  return static_cast<uint32_t>(*rc::gen::resize(100, rc::gen::inRange<uint64_t>(0, end)));
}

template <typename T>
T PickOne(const std::vector<T>& choices) {
  return choices[PickBelow(choices.size())];
}

}  // namespace accelstat
