# shellcheck shell=bash
# Sourced in the guest: runs commands as other users, in cgroups that are removed at once.

# in_cgroup FOLDER UID COMMAND... fails unless the command succeeds or dies of SIGKILL.
in_cgroup() {
  local status=0
  mkdir -p "$1"
  { (echo "$BASHPID" >"$1/cgroup.procs" &&
    exec setpriv --reuid="$2" --regid="$2" --clear-groups "${@:3}" 2>&3) || status=$?; } 3>&2 2>/dev/null
  # The command may have left a child.
  eventually rmdir "$1" 2>/dev/null && ((status == 0 || status == 128 + 9))
}

# unbilled_job UID COMMAND... runs it as a new Slurm job, whose number is the pid of a subshell.
unbilled_job() (
  job=/sys/fs/cgroup/system.slice/slurmstepd.scope/job_$BASHPID
  [[ -z ${rows-} ]] || echo "$1 slurm:$BASHPID" >>"$rows"
  in_cgroup "$job/step_0" "$@" && rmdir "$job"
)

# job UID COMMAND... also notes the row that the bill must have.
job() { rows=rows unbilled_job "$@"; }

# client UID DEVICE STEP... is a job that opens the device, and takes those steps of gpu_client.
client() { job "$1" gpu_client open "/dev/gpu/$2" "${@:3}"; }

# meanwhile COMMAND... starts it in the background. join waits for all such, and fails if one did.
background=()
meanwhile() {
  "$@" &
  background+=($!)
}
join() {
  local pid status=0
  for pid in "${background[@]}"; do wait "$pid" || status=$?; done
  background=()
  return "$status"
}
