#include "driver/sources/drm/client_owner.h"

#include <algorithm>

#include "driver/report/messages.h"

namespace accelstat {
namespace {

// A user who hands a descriptor to another user's process must not hand over the bill with it.
bool MayTakeOver(const HostProcess& process, const HostProcess& owner) {
  return !OnlyKeepsDescriptors(process) &&
         (owner.account.uid == 0 || owner.account.uid == process.account.uid);
}

}  // namespace

bool OnlyKeepsDescriptors(const HostProcess& process) {
  const std::string& job = process.account.job;
  return process.account.uid == 0 &&
         (process.pid == 1 || job == "unit:init.scope" || job == "unit:systemd-logind.service" ||
          job == "unit:seatd.service");
}

bool IsOwner(const HostProcess& process, const DrmState::Client& client) {
  return client.owner_pid() == process.pid && client.owner_start() == process.start;
}

// Procfs names no owner. So the one that has been charged stays the owner while it holds the
// client. A new one is a user's process before root's, and a parent before the child that it
// forked.
std::shared_ptr<const HostProcess> LikelyOwner(Holders holders, const DrmState::Client& client) {
  const auto rank = [&](const Sighting* holder) {
    const HostProcess& process = *holder->process;
    return std::tuple(OnlyKeepsDescriptors(process), !IsOwner(process, client),
                      process.account.uid == 0, process.start, process.ancestors.size(),
                      process.pid);
  };
  return holders.empty() ? nullptr : (*std::ranges::min_element(holders, {}, rank))->process;
}

std::shared_ptr<const HostProcess> ClientOwner::Choose(
    const std::shared_ptr<const HostProcess>& holder, const TracedClient* traced,
    DrmState::Client& client) {
  if (!owner_ && client.has_payer()) {
    owner_ = std::make_shared<HostProcess>(HostProcess{client.owner_pid(), client.owner_start(),
                                                       RestoreUsage(client.payer()).account});
  }
  const bool seen_opened = traced != nullptr && traced->seen_opened;
  if (traced != nullptr && std::exchange(last_told_, traced->owner) != traced->owner &&
      (!owner_ || seen_opened || MayTakeOver(*traced->owner, *owner_))) {
    owner_ = traced->owner;
  }
  // The owner itself may have moved to another job. Another holder takes over only where events
  // have not shown who works.
  if (owner_ && holder && MayTakeOver(*holder, *owner_)) {
    const bool is_same = holder->pid == owner_->pid && holder->start == owner_->start;
    if (is_same || !seen_opened || !traced->has_work) owner_ = holder;
  }
  const std::shared_ptr<const HostProcess>& chosen = owner_ ? owner_ : holder;
  client.set_owner_pid(chosen->pid);
  client.set_owner_start(chosen->start);
  if (owner_) *client.mutable_payer() = SaveUsage({owner_->account});
  return chosen;
}

}  // namespace accelstat
