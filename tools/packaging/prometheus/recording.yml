# Sums over a fleet. Rates come before sums, so that one host's restart is not a reset of all.
groups:
  - name: accelstat-recording
    interval: 1m
    rules:
      # Seconds of compute a second: the number of clusters that a user keeps busy.
      # rate() misses what a series starts with. That is 0, unless its user came while the daemon
      # did not yet know this server, as just after a restart; the second part adds it then.
      - record: uid:accel_uid_time_seconds:rate5m
        expr: |
          sum by (uid) (
            rate(accel_uid_time_seconds_total[5m])
            or label_replace(
              min_over_time(accel_uid_time_seconds_total[5m]) / 300
                unless accel_uid_time_seconds_total offset 5m
                and ignoring (uid) accel_uid_time_seconds_total offset 5m,
              "part", "first", "", ""))
      - record: uid:accel_uid_time_seconds:share5m
        expr: uid:accel_uid_time_seconds:rate5m / scalar(sum(uid:accel_uid_time_seconds:rate5m) > 0)
      # The same for jobs, and their estimated watts. The label `job` is Prometheus's own.
      - record: uid_job_id:accel_job_time_seconds:rate5m
        expr: sum by (uid, job_id) (rate(accel_job_time_seconds_total[5m]))
      - record: uid_job_id:accel_job_energy_joules:rate5m
        expr: sum by (uid, job_id) (rate(accel_job_energy_joules_total[5m]))
      - record: instance_device:accel_frequency_time_seconds:rate5m
        expr: sum by (instance, device) (rate(accel_frequency_time_seconds_total[5m]))
