// Precompiled once, and put in front of each unit. Sources still include what they use.
#include <fmt/format.h>

// fmt 9 would compile its whole formatter again in each unit that logs. See proto/base/format.cc.
#if FMT_VERSION / 10000 == 9
extern template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args,
                                                   locale_ref);
#endif

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <variant>

#include "accel/v1/accel.pb.h"
#include "accel/v1/state.pb.h"
