#include "tools/accelctl/probes/join.h"

#include "proto/abi/probe.h"

namespace accelstat {
namespace {

// XRT's older engine leaves the uC out of these two names.
std::string FullProbeName(const std::string& name) {
  return name == "begin" || name == "end" ? name + ":uc0" : name;
}

std::optional<uint64_t> ValueIn(const ct::Firing& firing, const std::string& key) {
  const auto found = firing.values.find(key);
  return found == firing.values.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

ProbeJoin::ProbeJoin(const ct::Script& script, const ct::CounterGroups& groups) {
  ct::Warnings unused;
  for (const ct::Probe& attached : ct::AttachProbes(script, nullptr, unused)) {
    Site site;
    site.type = attached.clause->type;
    site.order = sites_.size();
    site.total.name = site.total.probe = attached.name;
    site.total.uc = attached.uc;
    const auto layer = script.layer_names.find(attached.index);
    if (layer != script.layer_names.end() && attached.clause->file == probe::kControlFile)
      site.total.name = layer->second;
    for (const ct::Step& step : attached.steps) {
      if (step.statement->action == "timestamp") site.wide_time = step.key;
      if (step.statement->action == "timestamp32") site.narrow_time = step.key;
      const auto group =
          step.key.starts_with("ts_") ? groups.find(step.key.substr(3)) : groups.end();
      if (group != groups.end()) site.total.counters = &group->second;
    }
    sites_.emplace(FullProbeName(attached.name), std::move(site));
  }
}

uint64_t ProbeJoin::Between(Time from, Time to) {
  if (!from.wide || !to.wide) return static_cast<uint32_t>(to.cycles - from.cycles);
  return to.cycles - std::min(from.cycles, to.cycles);
}

// A dump is in the script's order. 32-bit times tell the real one only if they did not lap.
void ProbeJoin::SortByTime(std::vector<Mark>& marks, std::optional<Time> begin,
                           std::optional<Time> end) {
  if (!begin) return;
  const auto offset = [from = *begin](const Mark& mark) {
    return Between(from, mark.time.value_or(from));
  };
  for (const Mark& mark : marks) {
    if (!mark.time) return;
    if (begin->wide && mark.time->wide) continue;
    if (!end || offset(mark) > Between(*begin, *end)) return;
  }
  std::stable_sort(marks.begin(), marks.end(),
                   [&](const Mark& a, const Mark& b) { return offset(a) < offset(b); });
}

std::vector<Stretch> ProbeJoin::Add(const std::vector<ct::Firing>& run) {
  ++runs_;
  std::map<uint32_t, std::vector<Mark>> chains;
  std::map<uint32_t, std::optional<Time>> begins, ends;
  for (const ct::Firing& firing : run) {
    const auto found = sites_.find(FullProbeName(firing.probe));
    if (found == sites_.end()) {
      warnings_.insert("some probes of the dump are not in the script, and are left out");
      continue;
    }
    Site& site = found->second;
    std::optional<Time> time;
    if (const auto cycles = ValueIn(firing, site.narrow_time)) time = {*cycles, false};
    if (const auto cycles = ValueIn(firing, site.wide_time)) time = {*cycles, true};
    matched_ = true;
    if (site.type == ct::ProbeType::kBegin) begins[site.total.uc] = time;
    if (site.type == ct::ProbeType::kEnd) ends[site.total.uc] = time;
    if (site.type == ct::ProbeType::kLine || site.type == ct::ProbeType::kAnnotation)
      chains[site.total.uc].push_back({&site, &firing, time});
  }
  std::vector<Stretch> stretches;
  for (auto& [uc, marks] : chains) {
    const std::optional<Time> begin = begins[uc] ? begins[uc] : begins[0];
    SortByTime(marks, begin, ends[uc] ? ends[uc] : ends[0]);
    AddChain(marks, begin, stretches);
  }
  return stretches;
}

void ProbeJoin::AddChain(const std::vector<Mark>& marks, std::optional<Time> previous,
                         std::vector<Stretch>& stretches) {
  // Each counter's last reading. They start at 0.
  std::map<std::tuple<uint32_t, uint32_t, std::string_view, uint32_t>, uint64_t> readings;
  for (const Mark& mark : marks) {
    Stretch& total = mark.site->total;
    if (total.counters != nullptr) total.counts.resize(total.counters->size());
    Stretch& own = stretches.emplace_back(total);
    own.cycles = previous && mark.time ? Between(*previous, *mark.time) : 0;
    if (mark.time) previous = mark.time;
    own.runs = 1;
    ++total.runs;
    total.cycles += own.cycles;
    if (own.cycles > UINT32_MAX && !own.counts.empty()) {
      warnings_.insert(
          "some probes are over 2^32 cycles apart: if a counter counted that many "
          "between them, its figures are short by whole laps");
    }
    for (size_t i = 0; i < own.counts.size(); ++i) {
      own.counts[i].reset();
      const std::optional<uint64_t> value = ValueIn(*mark.firing, fmt::format("_{}", i));
      if (!value) {
        warnings_.insert(
            "the dump lacks some counters of the metadata; XRT keeps only the last "
            "value of a repeated name, so name them _0, _1, ...");
        continue;
      }
      const ct::Counter& counter = (*own.counters)[i];
      uint64_t& last = readings[{counter.column, counter.row, counter.module, counter.number}];
      const uint64_t count = static_cast<uint32_t>(*value - std::exchange(last, *value));
      own.counts[i] = count;
      total.counts[i] = total.counts[i].value_or(0) + count;
    }
  }
}

std::vector<Stretch> ProbeJoin::Totals() const {
  std::map<size_t, const Stretch*> fired;
  for (const auto& [name, site] : sites_) {
    if (site.total.runs > 0) fired[site.order] = &site.total;
  }
  std::vector<Stretch> totals;
  totals.reserve(fired.size());
  for (const auto& [order, total] : fired) totals.push_back(*total);
  return totals;
}

}  // namespace accelstat
