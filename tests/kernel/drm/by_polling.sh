# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with the other files of `checks`.
# The checks in which the daemon has only fdinfo for a client's time, and so misses its very end.

# back_to_back UID DEVICE
back_to_back() { for _ in 1 2 3 4 5 6; do client "$1" "$2" work 1700 || return; done; }

# expect_most_billed DEVICE... runs clients of 1.7 s on each, as the user `uid`.
expect_most_billed() {
  local device
  least=93
  for device; do meanwhile back_to_back "$uid" "$device"; done
  join && expect_true_bill || return
  for device; do
    expect "the bill lists $device as polled" report_has "any(.polled[]; . == \"$device\")"
  done
}

check_no_bpf() {
  start_daemon --no-bpf || return
  expect "status says polled" status_says polled
  expect "no BPF program" no_bpf_programs
  expect_most_billed fdinfo-finished fdinfo-running
}

check_ordinary_user() {
  mkdir -m 700 run state && chown "$uid" run state
  export XDG_RUNTIME_DIR=$PWD/run ACCEL_SOCKET=$PWD/run/accel.sock
  acceld=(setpriv "--reuid=$uid" "--regid=$uid" --clear-groups "${acceld[@]}")
  start_daemon || return
  expect "status says polled" status_says polled
  expect_most_billed fdinfo-finished fdinfo-running
}

check_no_scheduler() { start_with_bpf && expect_most_billed no-scheduler; }

# The clients are long enough that their ends are under 3% of them.
check_hog_without_bpf() {
  start_daemon --no-bpf && start_hog || return
  client $((++uid)) fdinfo-finished work 6000 &&
    client $((++uid)) fdinfo-running work 6000 && expect_true_bill
  touch stop
  join
}
