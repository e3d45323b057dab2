# SPDX-License-Identifier: GPL-2.0-or-later
#
# Prometheus's alerting rules for the output of "rtrsctl metrics".

groups:
  - name: rtrs
    rules:
      - alert: RtrsPathDown
        expr: rtrs_path_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Path {{ $labels.path }} of session {{ $labels.session }} is down.

      - alert: RtrsPathFlapping
        expr: increase(rtrs_path_losses_total[15m]) + increase(rtrs_path_replaced_connections_total[15m]) > 3
        labels:
          severity: warning
        annotations:
          summary: Path {{ $labels.path }} of session {{ $labels.session }} keeps failing.

      - alert: RtrsDiskDown
        expr: rtrs_disk_up == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Disk {{ $labels.export }} of session {{ $labels.session }} is closed.

      - alert: RtrsDiskStuck
        expr: rtrs_disk_oldest_request_seconds > 10
        labels:
          severity: critical
        annotations:
          summary: Disk {{ $labels.export }} of session {{ $labels.session }} has a request that does not end.

      - alert: RtrsDiskErrors
        expr: increase(rtrs_disk_errors_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Disk {{ $labels.export }} of session {{ $labels.session }} fails requests.

      - alert: RtrsAuthenticationFails
        expr: increase(rtrs_server_failed_authentications_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A client keeps failing to authenticate.

      - alert: RtrsIdentityShortOfMemory
        expr: rtrs_identity_memory_bytes > 0.9 * rtrs_identity_max_memory_bytes
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Identity {{ $labels.identity }} has little memory left for new paths.
