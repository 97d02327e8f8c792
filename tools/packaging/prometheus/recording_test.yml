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

  # One-off users of 30 s each, which is 0.1 of a cluster over five minutes.
  - interval: 1m
    input_series:
      - series: 'accel_uid_time_seconds_total{instance="a",device="0",uid="overflow"}'
        values: 0x20
      # Shown as 0 first.
      - series: 'accel_uid_time_seconds_total{instance="a",device="0",uid="1"}'
        values: _x7 0 30x12
      # Came before the daemon knew the server.
      - series: 'accel_uid_time_seconds_total{instance="a",device="0",uid="2"}'
        values: _x8 30x12
      # A host that is scraped for the first time: its totals are not new usage.
      - series: 'accel_uid_time_seconds_total{instance="b",device="0",uid="3"}'
        values: _x8 9000x12
    promql_expr_test:
      - expr: round(300 * uid:accel_uid_time_seconds:rate5m) > 0
        eval_time: 10m
        exp_samples:
          - {labels: '{uid="1"}', value: 30}
          - {labels: '{uid="2"}', value: 30}
      - expr: uid:accel_uid_time_seconds:rate5m > 0
        eval_time: 15m
        exp_samples: []

  # One job on two hosts.
  - interval: 1m
    input_series:
      - series: 'accel_job_time_seconds_total{instance="a",device="0",uid="7",job_id="slurm:1"}'
        values: 0+15x10
      - series: 'accel_job_time_seconds_total{instance="b",device="0",uid="7",job_id="slurm:1"}'
        values: 0+30x10
      - series: 'accel_job_energy_joules_total{instance="a",device="0",uid="7",job_id="slurm:1"}'
        values: 0+6000x10
    promql_expr_test:
      - expr: uid_job_id:accel_job_time_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'uid_job_id:accel_job_time_seconds:rate5m{uid="7",job_id="slurm:1"}', value: 0.75}
      - expr: uid_job_id:accel_job_energy_joules:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'uid_job_id:accel_job_energy_joules:rate5m{uid="7",job_id="slurm:1"}', value: 100}
