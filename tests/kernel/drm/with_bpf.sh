# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with the other files of `checks`.
# The checks in which the daemon has the kernel's events. `uid` is counted up for each new user.

scheduled=(fdinfo-finished fdinfo-running no-fdinfo no-client-id)

start_with_bpf() {
  start_daemon || return
  expect "status says kernel events" status_says "kernel events"
}

# short_clients UID DEVICE STEP... runs three clients in turn. MS in a step stands for their lengths.
short_clients() {
  local ms steps=("${@:3}")
  for ms in 10 50 300; do client "$1" "$2" "${steps[@]/MS/$ms}" || return; done
}

# Each way to end has a uid of its own, so that the errors of two cannot cancel.
end_in_every_way() {
  meanwhile short_clients $((++uid)) "$1" work MS close sleep 20
  meanwhile short_clients $((++uid)) "$1" work MS
  meanwhile short_clients $((++uid)) "$1" work MS die
  meanwhile short_clients $((++uid)) "$1" submit MS
  # The kernel drops those jobs of a killed client that are not yet on the ring.
  meanwhile short_clients $((++uid)) "$1" work 10 submit MS submit MS submit MS sleep 2 die
}

check_late_driver() {
  start_daemon && load-driver || return
  expect "the devices are found" eventually status_says no-scheduler
  expect "status says kernel events" eventually status_says "kernel events"
  for device in "${scheduled[@]}"; do meanwhile short_clients $((++uid)) "$device" work MS; done
  join && expect_true_bill
}

check_short_clients() {
  start_with_bpf || return
  for device in "${scheduled[@]}"; do end_in_every_way "$device"; done
  join && expect_true_bill
  expect "no gaps, and no device on the scheduler is polled" \
    report_has '.gaps == [] and .polled - ["no-scheduler"] == []'
}

short_clients_then_rest() { short_clients "$@" work MS && touch "rests-short-$1"; }
resting() { (($(find . -name 'rests-*' | wc -l) == $1)); }

# Both fdinfo and the events tell of a long client, and only one of them may count.
check_long_beside_short() {
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    meanwhile client $((++uid)) "$device" work 1500 touch "rests-$uid" await stop
    meanwhile client $((++uid)) "$device" submit 1500 wait touch "rests-$uid" await stop submit 500
    meanwhile short_clients_then_rest "$uid" "$device"
    meanwhile short_clients_then_rest $((++uid)) "$device"
  done
  eventually resting ${#background[@]} && expect_true_bill
  touch stop
  # This client ends in a job that readings have seen a part of.
  for device in "${scheduled[@]}"; do
    meanwhile client $((++uid)) "$device" work 300 submit 2500 sleep 1800
  done
  join && expect_true_bill
}

check_fork() {
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    meanwhile short_clients $((++uid)) "$device" fork 2 work MS
    meanwhile client $((++uid)) "$device" work 10 detach work 1500
  done
  join && expect_true_bill
}

# receiver RUNNER UID SOCKET STEP... is a job that waits for a descriptor.
receiver() {
  meanwhile "$1" "$2" gpu_client receive "${@:3}"
  eventually test -S "$3"
}

# The opener pays, whether it stays or leaves, though the other user's process is older.
check_passed_descriptor() {
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    receiver unbilled_job $((++uid)) "$device-1" work 1500 touch "$device-done" || return
    meanwhile client $((++uid)) "$device" send "$device-1" await "$device-done"
    receiver unbilled_job $((++uid)) "$device-2" work 1500 || return
    meanwhile client $((++uid)) "$device" send "$device-2"
  done
  join && expect_true_bill
}

# logind opens a device for a session, and keeps a copy of the descriptor.
check_logind() {
  local steps=() ms
  payer=submitter
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    for ms in 10 1500; do
      receiver job $((++uid)) "$uid" work "$ms" touch "done-$uid" || return
      steps+=(open "/dev/gpu/$device" send "$uid" await "done-$uid")
    done
  done
  in_cgroup /sys/fs/cgroup/system.slice/systemd-logind.service 0 gpu_client "${steps[@]}" &&
    join && expect_true_bill
}

# /proc/PID/fd does not show what such a thread opens.
check_own_table() {
  local ms
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    for ms in 10 2500; do
      meanwhile job $((++uid)) gpu_client thread open "/dev/gpu/$device" work "$ms"
    done
  done
  join && expect_true_bill
}

# expect_true_stat UID DEVICE STEP...
expect_true_stat() {
  local own_us truth_us
  job "$1" accelctl stat --json -o "stat-$1" -- gpu_client open "/dev/gpu/$2" "${@:3}" || return
  eventually rings_are_empty || return
  own_us=$(jq '[.devices[] | select(.own_of == "command") | .own_us] | add // 0' "stat-$1")
  truth_us=$(true_us "$1")
  ((100 * own_us >= 97 * truth_us && 100 * own_us <= 103 * truth_us)) ||
    fail "stat gives $own_us of $truth_us us for: ${*:2}"
}

check_stat() {
  start_with_bpf || return
  for device in "${scheduled[@]}"; do
    expect_true_stat $((++uid)) "$device" work 10 || return
    expect_true_stat $((++uid)) "$device" work 10 submit 400 || return
  done
  expect_true_bill
}

has_worked_past() { (($(true_us "$1") > $2)); }
no_bpf_programs() { (($(gpu_client count-bpf) == 0)); }

# Only fdinfo can tell what a client used while no daemon ran, so no-fdinfo takes no part.
check_daemon_killed() {
  local ms
  start_with_bpf || return
  for device in fdinfo-finished fdinfo-running no-client-id; do
    meanwhile client $((++uid)) "$device" work-until stop submit 500
  done
  for ms in 1500 100 700 2300; do
    eventually has_worked_past "$uid" $(($(true_us "$uid") + 1000 * ms)) || return
    no_bpf_programs && fail "the running daemon has no BPF program"
    stop_daemon KILL
    expect "the BPF programs go with the daemon" eventually no_bpf_programs
    start_with_bpf || return
  done
  eventually has_worked_past "$uid" $(($(true_us "$uid") + 1500000)) || return
  touch stop
  join && expect_true_bill
}

# One uid may have 8,192 clients in the kernel's maps.
check_overflow() {
  start_with_bpf || return
  meanwhile unbilled_job $((++uid)) gpu_client hold /dev/gpu/fdinfo-finished 8300 touch full await stop
  eventually test -e full || return
  short_clients $((++uid)) fdinfo-finished work MS && expect_true_bill
  expect "an overflow gap" eventually report_has 'any(.gaps[]; .cause == "overflow")'
  touch stop
  join
}

# 100 processes with 19,000 descriptors each. They wake often, so no scan can skip them as idle.
start_hog() {
  meanwhile unbilled_job $((++uid)) gpu_client hold /dev/null 19000 fork 99 touch hogging await stop
  eventually test -e hogging
}

check_hog() {
  start_with_bpf && start_hog || return
  short_clients $((++uid)) fdinfo-finished work MS &&
    client $((++uid)) fdinfo-running work 3000 && expect_true_bill
  touch stop
  join
}

# The GPU names each process only once it has ended, so no reading can have seen it in /proc.
check_nvidia() {
  use_virtual_gpu
  start_with_bpf && eventually status_says "Tesla T4" || return
  for _ in 1 2; do
    # shellcheck disable=SC2016
    job $((++uid)) bash -c 'exec 3</dev/nvidia0; echo $$' >pid || return
    on_gpu use --pid "$(<pid)" --duration 400ms >/dev/null
    expect "uid $uid is billed in its job" eventually has_row "$(tail -n 1 rows)"
  done
  expect "both have time, and no other row has" \
    eventually report_has '[.rows[] | select(.time_us > 0) | .uid > 0] == [true, true]'
}

has_row() { accelctl report --per job --csv 2>/dev/null | grep -q ",${1% *},.*,\"${1#* }\","; }

# On a host with both versions, Slurm's jobs are only in the v1 hierarchies.
check_cgroup_v1() {
  local slurmd=/sys/fs/cgroup/system.slice/slurmd.service
  mkdir -p freezer "$slurmd" && mount -t cgroup -o freezer none freezer || return
  start_with_bpf || return
  echo "$BASHPID" >"$slurmd/cgroup.procs"
  for device in "${scheduled[@]}"; do
    echo "$((++uid)) slurm:$uid" >>rows
    in_cgroup "freezer/slurm/uid_$uid/job_$uid/step_0" "$uid" \
      gpu_client open "/dev/gpu/$device" work 10 && rmdir "freezer/slurm/uid_$uid/job_$uid" || return
  done
  expect_true_bill
}
