groups:
  - name: rdmasan
    rules:
      # The floor, so that a count that only swings is spared; three rises, so that a warm-up is.
      - alert: RdmaObjectsGrowing
        expr: |
          min_over_time(rdmasan_live_objects[30m]) > min_over_time(rdmasan_live_objects[30m] offset 30m)
          and min_over_time(rdmasan_live_objects[30m] offset 30m) > min_over_time(rdmasan_live_objects[30m] offset 1h)
          and min_over_time(rdmasan_live_objects[30m] offset 1h) > min_over_time(rdmasan_live_objects[30m] offset 90m)
          and min_over_time(rdmasan_live_objects[30m]) >= min_over_time(rdmasan_live_objects[30m] offset 90m) + 8
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.owner }} holds more and more {{ $labels.kind }} objects on {{ $labels.device }}"
      # One mass disconnect drains, and is spared.
      - alert: RdmaReleaseBacklog
        expr: |
          rdmasan_connections_awaiting_release >= 12
          and deriv(rdmasan_connections_awaiting_release[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.owner }} releases connections on {{ $labels.device }} more slowly than it ends them"
      - alert: RdmaError
        expr: rdmasan_findings{severity="error"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "rdmasan has found a {{ $labels.rule }}; its report says where"
      - alert: RdmasanLosingEvents
        expr: increase(rdmasan_lost_events_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "rdmasan is losing events, so its counts may be wrong; raise --buffer-size"
