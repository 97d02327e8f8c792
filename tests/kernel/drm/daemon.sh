# shellcheck shell=bash
# Sourced in the guest: starts and stops acceld, which keeps its state and log in this folder.

daemon=
# What runs the daemon. A caller may put `setpriv` or `env` before it.
acceld=(acceld)

# eventually COMMAND... tries it until it succeeds, for a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || return
    sleep 0.2
  done
}

# start_daemon [FLAG...] returns when the daemon says that it is ready.
start_daemon() {
  exec {daemon_output}< <(exec "${acceld[@]}" --source auto --state state "$@" 2>>daemon.log)
  daemon=$!
  read -ru "$daemon_output" _
}

# stop_daemon [SIGNAL] gives the daemon's exit status.
stop_daemon() {
  local pid=$daemon
  [[ -n $pid ]] || return 0
  daemon=
  kill "-${1-TERM}" "$pid"
  exec {daemon_output}<&-
  wait "$pid" 2>/dev/null
}

status_says() { [[ $(accelctl status 2>&1) == *"$1"* ]]; }

# Gives the next daemon one idle NVIDIA GPU, which `on_gpu use` puts to work. It ends with this shell.
use_virtual_gpu() {
  # shellcheck disable=SC2034 # It only has to stay open.
  exec {gpu_lifeline}> >(exec acceld --gpu t4 --no-mount --socket "$PWD/gpu.sock" --lifeline 0 >/dev/null)
  eventually on_gpu status &>/dev/null
  acceld=(env LD_LIBRARY_PATH=/nvml "ACCEL_GPU=$PWD/gpu.sock.gpu" "${acceld[@]}")
}
on_gpu() { accelctl --socket "$PWD/gpu.sock" "$@"; }
