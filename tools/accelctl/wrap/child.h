// Runs the user's command so that it behaves as if accelctl were not there.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

struct Ending {
  bool started = true;  // If not, the reason has been printed.
  int exit_status = 0;  // As a shell gives it: 128 plus the signal, if there was one.
  int signal = 0;
};

// Replaces this process. Returns only on failure, which it prints: 127 if there is no such program,
// else 126.
int BecomeCommand(std::vector<std::string> words);

// Like fork, but the child gets `signal` when this process ends, however it ends.
pid_t ForkDependent(int signal);

// Forwards signals to the command until it ends. They stay blocked afterwards, so that a late one
// cannot replace the command's status.
// With `adopt_orphans`, the command's processes stay this one's descendants when their parents end.
absl::StatusOr<Ending> RunCommand(const std::vector<std::string>& words,
                                  bool adopt_orphans = false);

// Kills this process with the command's signal, or returns its exit status. Shells tell the two
// apart: only the first stops a script on Ctrl-C.
int EndLike(const Ending& ending);

// Points the command's clients at this socket, from whatever folder. Empty changes nothing.
void ExportSocket(const std::string& path);

}  // namespace accelstat
