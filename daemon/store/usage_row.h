// A row of the history. There can be millions, so they share their jobs' names.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "driver/report/report.h"

namespace accelstat {

// It has the size of a pointer. Copies may go to other threads.
class JobName {
 public:
  JobName() = default;

  std::string_view text() const { return shared_ ? shared_->text : std::string_view(); }
  bool operator==(const JobName& other) const {
    return shared_ == other.shared_ || text() == other.text();
  }
  bool operator<(const JobName& other) const {
    return shared_ != other.shared_ && text() < other.text();
  }

 private:
  friend class JobNames;
  struct Shared : boost::intrusive_ref_counter<Shared> {
    explicit Shared(std::string_view name) : text(name) {}
    const std::string text;
  };

  boost::intrusive_ptr<const Shared> shared_;
};

// Gives out one copy of each name, and in time forgets those that no row has.
class JobNames {
 public:
  JobName Of(std::string_view text) {
    if (text.empty()) return {};
    if (const auto found = names_.find(text); found != names_.end()) return found->second;
    if (names_.size() >= next_sweep_) {
      absl::erase_if(names_,
                     [](const auto& name) { return name.second.shared_->use_count() == 1; });
      next_sweep_ = 2 * names_.size() + 1024;
    }
    JobName name;
    name.shared_ = new JobName::Shared(text);
    return names_[name.text()] = name;
  }

 private:
  absl::flat_hash_map<std::string_view, JobName> names_;
  size_t next_sweep_ = 0;
};

// What is known of a sum. Each part adds its own.
struct Provenance {
  Basis time = Basis::kUnknown;  // The highest, which is the least direct.
  bool metered = false;          // Of a device that gave its energy.
  bool unmetered = false;

  static Provenance Of(const Bases& bases) {
    return {bases.time, bases.energy != Basis::kUnknown, bases.energy == Basis::kUnknown};
  }
  Provenance& operator+=(const Provenance& part) {
    return *this = {std::max(time, part.time), metered || part.metered,
                    unmetered || part.unmetered};
  }
};

struct UsageRow {
  int32_t uid = 0;
  Provenance provenance;
  JobName job;
  Amount amount;

  void Add(const UsageRow& more) {
    provenance += more.provenance;
    amount += more.amount;
  }
  // What it counts for against a limit of rows, since no other row may share its name.
  size_t weight() const { return 1 + job.text().size() / 64; }
};
static_assert(sizeof(UsageRow) <= 32);

inline bool ByAccount(const UsageRow& a, const UsageRow& b) {
  return a.uid != b.uid ? a.uid < b.uid : a.job < b.job;
}

}  // namespace accelstat
