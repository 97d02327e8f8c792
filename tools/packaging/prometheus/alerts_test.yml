# Synthetic series. Each alert is quiet, then fires, then resolves.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a hang that becomes a crash, beside a suspended device
    interval: 1m
    input_series:
      - series: 'accel_firmware_status{instance="a",device="0",status="unresponsive"}'
        values: 0 1 0 0
      - series: 'accel_firmware_status{instance="a",device="0",status="crashed"}'
        values: 0 0 1 0
      - series: 'accel_firmware_status{instance="a",device="1",status="suspended"}'
        values: 1 1 1 1
    alert_rule_test:
      - {alertname: AccelUnresponsive, eval_time: 1m}
      - alertname: AccelUnresponsive
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: "0"}
            exp_annotations:
              summary: accel0 on a does not answer
      - {alertname: AccelUnresponsive, eval_time: 3m}

  - name: stale
    interval: 1m
    input_series:
      - series: 'accel_sample_stale{instance="a",device="0"}'
        values: 0 1x5 0
    alert_rule_test:
      - {alertname: AccelStale, eval_time: 5m}
      - alertname: AccelStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0"}
            exp_annotations:
              summary: The figures of accel0 on a are stale
      - {alertname: AccelStale, eval_time: 7m}

  - name: one cycle in ten stalls, beside an idle device
    interval: 1m
    input_series:
      - series: 'accel_tpu_throttle_stall_cycles_total{instance="a",device="0"}'
        values: 0+100x20 2000x10
      - series: 'accel_tpu_active_cycles_total{instance="a",device="0"}'
        values: 0+900x31
      - series: 'accel_tpu_throttle_stall_cycles_total{instance="a",device="1"}'
        values: 0x31
      - series: 'accel_tpu_active_cycles_total{instance="a",device="1"}'
        values: 0x31
    alert_rule_test:
      - {alertname: AccelThrottled, eval_time: 9m}
      - alertname: AccelThrottled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0"}
            exp_annotations:
              summary: accel0 on a loses 10% of its cycles to heat
      - {alertname: AccelThrottled, eval_time: 26m}

  - name: nearly full
    interval: 1m
    input_series:
      - series: 'accel_memory_size_bytes{instance="a",device="0",pool="l1"}'
        values: 1000x7
      - series: 'accel_memory_allocated_bytes{instance="a",device="0",pool="l1"}'
        values: 900 950x5 100
    alert_rule_test:
      - {alertname: AccelMemoryNearlyFull, eval_time: 5m}
      - alertname: AccelMemoryNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", pool: l1}
            exp_annotations:
              summary: l1 of accel0 on a is 95% full
      - {alertname: AccelMemoryNearlyFull, eval_time: 7m}

  - name: fragmented, beside a pool that is only full
    interval: 1m
    input_series:
      - series: 'accel_memory_size_bytes{instance="a",device="0",pool="l1"}'
        values: 1000x17
      - series: 'accel_memory_allocated_bytes{instance="a",device="0",pool="l1"}'
        values: 500x17
      - series: 'accel_memory_largest_free_bytes{instance="a",device="0",pool="l1"}'
        values: 500 50x15 400
      - series: 'accel_memory_size_bytes{instance="a",device="0",pool="dram"}'
        values: 1000x17
      - series: 'accel_memory_allocated_bytes{instance="a",device="0",pool="dram"}'
        values: 990x17
      - series: 'accel_memory_largest_free_bytes{instance="a",device="0",pool="dram"}'
        values: 1x17
    alert_rule_test:
      - {alertname: AccelMemoryFragmented, eval_time: 15m}
      - alertname: AccelMemoryFragmented
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", pool: l1}
            exp_annotations:
              summary: The largest block of l1 of accel0 on a has 10% of the free bytes
      - {alertname: AccelMemoryFragmented, eval_time: 17m}

  - name: a full disk
    interval: 1m
    input_series:
      - series: 'accel_state_failing{instance="a"}'
        values: 0 1x5 0
    alert_rule_test:
      - {alertname: AccelStateFailing, eval_time: 5m}
      - alertname: AccelStateFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: acceld on a cannot save its totals
      - {alertname: AccelStateFailing, eval_time: 7m}

  - name: memory held with no work, beside a busy user, and where work names no process
    interval: 1m
    input_series:
      - series: 'accel_figure_info{instance="a",device="0",figure="time"}'
        values: 1x40
      - series: 'accel_figure_info{instance="a",device="1",figure="time"}'
        values: 1x40
      - series: 'accel_uid_memory_bytes{instance="a",device="0",uid="1"}'
        values: 2147483648x40
      - series: 'accel_uid_memory_bytes{instance="a",device="0",uid="2"}'
        values: 2147483648x40
      - series: 'accel_uid_time_seconds_total{instance="a",device="0",uid="2"}'
        values: 0+30x40
      - series: 'accel_uid_memory_bytes{instance="a",device="1",uid="3"}'
        values: 2147483648x40
      - series: 'accel_uid_time_seconds_total{instance="a",device="1",uid="-1"}'
        values: 0+30x40
    alert_rule_test:
      - {alertname: AccelMemoryHeldIdle, eval_time: 29m}
      - alertname: AccelMemoryHeldIdle
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, instance: a, device: "0", uid: "1"}
            exp_annotations:
              summary: uid 1 holds 2GiB of accel0 on a and does no work
