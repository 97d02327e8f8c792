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

# Gives the next daemon one idle NVIDIA GPU, whose answers are the files in nvml/0.
use_mock_nvml() {
  mkdir -p nvml/0
  touch nvml/{init,0/compute,0/ring}
  echo 1 | tee nvml/count >nvml/0/serial
  acceld=(env LD_LIBRARY_PATH=/mock-nvml "MOCK_NVML=$PWD/nvml" "${acceld[@]}")
}
