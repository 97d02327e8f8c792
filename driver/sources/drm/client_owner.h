// Decides who pays for a client, which any number of processes may hold.
#pragma once

#include <span>

#include "driver/sources/drm/clients.h"

namespace accelstat {

using Holders = std::span<const Sighting* const>;

// These open a device for a session and keep a copy, but give it no work. They must be root's,
// since a user can give any name to a unit.
bool OnlyKeepsDescriptors(const HostProcess& process);

bool IsOwner(const HostProcess& process, const DrmState::Client& client);

// The most likely owner by what procfs shows, or null if there is no holder.
std::shared_ptr<const HostProcess> LikelyOwner(Holders holders, const DrmState::Client& client);

// The owner of one client from reading to reading.
class ClientOwner {
 public:
  // Notes the owner in `client`. It needs a `holder` or `traced`, of which either may be null.
  std::shared_ptr<const HostProcess> Choose(const std::shared_ptr<const HostProcess>& holder,
                                            const TracedClient* traced, DrmState::Client& client);

 private:
  // Null while events have told nothing, to this daemon or an earlier one.
  std::shared_ptr<const HostProcess> owner_;
  std::shared_ptr<const HostProcess> last_told_;
};

}  // namespace accelstat
