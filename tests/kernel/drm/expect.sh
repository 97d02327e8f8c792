# shellcheck shell=bash
# Sourced in the guest: what a check may expect. A failure is printed, and the check goes on.

# A check may set these. compare.awk says what they mean.
payer=opener least=97 excused=none

fail() {
  echo "  $*"
  touch failed
}

# expect WHAT COMMAND...
expect() { "${@:2}" || fail "expected: $1"; }

rings_are_empty() { [[ $(</proc/testgpu/pending) == 0 ]]; }

# true_us UID prints what the clients that it opened have used, on all devices.
true_us() { awk -v uid="$1" '$2 == uid { ns += $4 } END { printf "%d\n", ns / 1000 }' /proc/testgpu/totals; }

# bill_is_true [DEVICE] leaves its complaints in a file.
bill_is_true() {
  accelctl report --per job --csv ${1:+--device "$1"} >bill 2>complaints &&
    awk -f /drm/compare.awk -v "payer=$payer" -v "least=$least" -v "excused=$excused" -v "device=${1-}" \
      before totals rows bill >complaints
}

# Time that is counted twice may come late, so the bill must stay true for three readings.
bill_stays_true() {
  local streak=0 tries
  for ((tries = 0; tries < 20 && streak < 3; ++tries)); do
    sleep 1
    if bill_is_true; then ((++streak)); else streak=0; fi
  done
  ((streak == 3))
}

# Every job has its row, no other row exists, and each uid has its true time on the right device.
expect_true_bill() {
  local device
  expect "the rings are empty" eventually rings_are_empty
  cat /proc/testgpu/totals >totals
  if ! bill_stays_true; then
    fail "the bill has $(wc -l <complaints) faults:"
    sort -r complaints | head -n 24 | sed 's/^/    /'
    return
  fi
  sort -n shares | sed -n '1p;$p' | xargs printf '  each uid is billed %s to %s%% of its time\n'
  for device in $(sort before totals | uniq -u | cut -d' ' -f1 | uniq); do
    bill_is_true "$device" || fail "the bill of $device: $(<complaints)"
  done
}

# report_has FILTER asks jq about the report.
report_has() { accelctl report --json 2>/dev/null | jq -e "$1" >/dev/null; }
