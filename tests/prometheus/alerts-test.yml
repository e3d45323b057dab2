# SPDX-License-Identifier: GPL-2.0-or-later
#
# For "promtool test rules": each alert fires for the series "bad", and not for "good".

rule_files:
  - ../../tools/prometheus/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: 'rtrs_path_up{session="s",path="bad"}'
        values: 1+0x17 0+0x3
      - series: 'rtrs_path_up{session="s",path="good"}'
        values: 1+0x19 0
      - series: 'rtrs_path_losses_total{session="s",path="bad"}'
        values: 0+1x20
      - series: 'rtrs_path_losses_total{session="s",path="good"}'
        values: 0+0x18 1 1
      - series: 'rtrs_path_replaced_connections_total{session="s",path="bad"}'
        values: 0+0x20
      - series: 'rtrs_path_replaced_connections_total{session="s",path="good"}'
        values: 0+0x20
      - series: 'rtrs_disk_up{session="s",export="bad"}'
        values: 1+0x17 0+0x3
      - series: 'rtrs_disk_up{session="s",export="good"}'
        values: 1+0x20
      - series: 'rtrs_disk_oldest_request_seconds{session="s",export="bad"}'
        values: 0+0x19 30
      - series: 'rtrs_disk_oldest_request_seconds{session="s",export="good"}'
        values: 2+0x20
      - series: 'rtrs_disk_errors_total{session="s",export="bad"}'
        values: 0+0x18 1 1
      - series: 'rtrs_disk_errors_total{session="s",export="good"}'
        values: 5+0x20
      - series: 'rtrs_server_failed_authentications_total{instance="bad"}'
        values: 0+1x20
      - series: 'rtrs_server_failed_authentications_total{instance="good"}'
        values: 0+0x18 1 1
      - series: 'rtrs_identity_memory_bytes{identity="bad"}'
        values: 95+0x20
      - series: 'rtrs_identity_memory_bytes{identity="good"}'
        values: 75+0x20
      - series: 'rtrs_identity_max_memory_bytes{identity="bad"}'
        values: 100+0x20
      - series: 'rtrs_identity_max_memory_bytes{identity="good"}'
        values: 100+0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: RtrsPathDown
        exp_alerts:
          - exp_labels: {severity: warning, session: s, path: bad}
            exp_annotations:
              summary: Path bad of session s is down.
      - eval_time: 20m
        alertname: RtrsPathFlapping
        exp_alerts:
          - exp_labels: {severity: warning, session: s, path: bad}
            exp_annotations:
              summary: Path bad of session s keeps failing.
      - eval_time: 20m
        alertname: RtrsDiskDown
        exp_alerts:
          - exp_labels: {severity: critical, session: s, export: bad}
            exp_annotations:
              summary: Disk bad of session s is closed.
      - eval_time: 20m
        alertname: RtrsDiskStuck
        exp_alerts:
          - exp_labels: {severity: critical, session: s, export: bad}
            exp_annotations:
              summary: Disk bad of session s has a request that does not end.
      - eval_time: 20m
        alertname: RtrsDiskErrors
        exp_alerts:
          - exp_labels: {severity: critical, session: s, export: bad}
            exp_annotations:
              summary: Disk bad of session s fails requests.
      - eval_time: 20m
        alertname: RtrsAuthenticationFails
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: A client keeps failing to authenticate.
      - eval_time: 20m
        alertname: RtrsIdentityShortOfMemory
        exp_alerts:
          - exp_labels: {severity: warning, identity: bad}
            exp_annotations:
              summary: Identity bad has little memory left for new paths.
