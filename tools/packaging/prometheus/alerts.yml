# Alerts on acceld's /metrics. Test them with: promtool test rules alerts_test.yml
groups:
  - name: accelstat-alerts
    rules:
      - alert: AccelUnresponsive
        # Without the status label, so that going from one to the other does not restart the wait.
        expr: max without (status) (accel_firmware_status{status=~"unresponsive|crashed"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "accel{{ $labels.device }} on {{ $labels.instance }} does not answer"

      - alert: AccelStale
        expr: accel_sample_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The figures of accel{{ $labels.device }} on {{ $labels.instance }} are stale"

      - alert: AccelThrottled
        expr: |
          rate(accel_tpu_throttle_stall_cycles_total[5m])
            / (rate(accel_tpu_throttle_stall_cycles_total[5m]) + rate(accel_tpu_active_cycles_total[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "accel{{ $labels.device }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its cycles to heat"

      - alert: AccelMemoryNearlyFull
        expr: |
          accel_memory_allocated_bytes / accel_memory_size_bytes > 0.9
            or accel_region_used_bytes / accel_region_size_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }}{{ $labels.region }} of accel{{ $labels.device }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: AccelMemoryFragmented
        expr: |
          accel_memory_largest_free_bytes / (accel_memory_size_bytes - accel_memory_allocated_bytes) < 0.25
            and accel_memory_allocated_bytes / accel_memory_size_bytes <= 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The largest block of {{ $labels.pool }} of accel{{ $labels.device }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of the free bytes"

      - alert: AccelMemoryHeldIdle
        expr: |
          accel_uid_memory_bytes > 2 ^ 30
            and on (instance, device) accel_figure_info{figure="time"}
            unless on (instance, device, uid) rate(accel_uid_time_seconds_total[10m]) > 0.001
            unless on (instance, device) rate(accel_uid_time_seconds_total{uid=~"-1|overflow"}[10m]) > 0.05
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "uid {{ $labels.uid }} holds {{ $value | humanize1024 }}B of accel{{ $labels.device }} on {{ $labels.instance }} and does no work"

      - alert: AccelStateFailing
        expr: accel_state_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "acceld on {{ $labels.instance }} cannot save its totals"
