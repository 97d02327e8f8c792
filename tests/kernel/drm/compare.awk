# Prints where a bill departs from the driver's totals, and fails if it does. Its files are:
#   before, totals   /proc/testgpu/totals at the start of the check, and now
#   rows             lines of UID JOB, which must be exactly the bill's rows
#   bill             accelctl report --per job --csv
# Its variables are `payer` (opener or submitter), `least` (percent), `excused` (a uid that is not
# compared), and `device` if the bill is of only one. It writes each uid's percentage to `shares`.

function complain(text) { print text; failed = 1 }

FILENAME == "before" || FILENAME == "totals" {
  if (device != "" && $1 != device) next
  true_us[payer == "submitter" ? $3 : $2] += (FILENAME == "before" ? -$4 : $4) / 1000
}
FILENAME == "rows" { wanted[$1 " " $2] = 1 }
FILENAME == "bill" {
  gsub(/"/, "")
  count = split($0, fields, ",")
  if (FNR == 1) for (i = 1; i <= count; i++) column[fields[i]] = i
  if (FNR == 1 || fields[column["time_us"]] == 0) next
  uid = fields[column["uid"]]
  billed_us[uid] += fields[column["time_us"]]
  billed[uid " " fields[column["job"]]] = 1
}

END {
  for (uid in true_us) {
    if (true_us[uid] < 1 || uid == excused) continue
    share = 100 * billed_us[uid] / true_us[uid]
    printf "%.1f\n", share >"shares"
    if (share >= least && share <= 103) continue
    complain(sprintf("uid %d is billed %d of %d us (%.1f%%)", uid, billed_us[uid], true_us[uid], share))
  }
  for (row in billed) if (!(row in wanted) && row + 0 != excused) complain("a row too many: " row)
  for (row in wanted) if (device == "" && !(row in billed)) complain("no row: " row)
  exit failed
}
