# Synthetic series: 15 s a minute is a quarter of a cluster.
rule_files: [recording.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'accel_uid_time_seconds_total{instance="a",device="0",uid="7"}'
        values: 0+15x10
      # This host restarts without its state.
      - series: 'accel_uid_time_seconds_total{instance="b",device="0",uid="7"}'
        values: 900+30x7 30+30x2
      - series: 'accel_uid_time_seconds_total{instance="b",device="0",uid="overflow"}'
        values: 0+45x10
      - series: 'accel_frequency_time_seconds_total{instance="a",device="0",frequency_hertz="1"}'
        values: 0+15x10
      - series: 'accel_frequency_time_seconds_total{instance="a",device="0",frequency_hertz="2"}'
        values: 0+15x10
    promql_expr_test:
      - expr: uid:accel_uid_time_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'uid:accel_uid_time_seconds:rate5m{uid="7"}', value: 0.75}
          - {labels: 'uid:accel_uid_time_seconds:rate5m{uid="overflow"}', value: 0.75}
      - expr: uid:accel_uid_time_seconds:share5m{uid="7"}
        eval_time: 10m
        exp_samples:
          - {labels: 'uid:accel_uid_time_seconds:share5m{uid="7"}', value: 0.5}
      - expr: instance_device:accel_frequency_time_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - labels: 'instance_device:accel_frequency_time_seconds:rate5m{instance="a",device="0"}'
            value: 0.5
