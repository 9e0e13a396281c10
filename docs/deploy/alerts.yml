# Prometheus alerts on the ways in which keys go missing, for redis_exporter's metrics.
groups:
  - name: keycase
    rules:
      # A cache may evict all day, so this fires on a start or a surge.
      - alert: RedisEvictionSurge
        expr: |
          rate(redis_evicted_keys_total[5m]) > 0
          unless rate(redis_evicted_keys_total[5m]) <= 3 * rate(redis_evicted_keys_total[1h] offset 5m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} evicts over three times as fast as in the hour before"

      # A command has no series until its first call, which increase() alone would miss.
      - alert: RedisFlushed
        expr: |
          increase(redis_commands_total{cmd=~"flushall|flushdb"}[5m]) > 0
          or (
            (redis_commands_total{cmd=~"flushall|flushdb"} > 0 unless redis_commands_total offset 5m)
            and ignoring (cmd) redis_up offset 5m == 1
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} ran {{ $labels.cmd }}"

      # By uptime and not by its fall, since a replaced pod has new labels. A new server fires it too.
      - alert: RedisRestarted
        expr: redis_uptime_in_seconds < 300
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} started less than five minutes ago"

      - alert: RedisReplicaLagging
        expr: |
          redis_connected_slave_lag_seconds > 10
          or redis_master_repl_offset - ignoring (slave_ip, slave_port, slave_state) group_right ()
            redis_connected_slave_offset_bytes > 16 * 1024 * 1024
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A failover of {{ $labels.instance }} to {{ $labels.slave_ip }} would lose writes"

      - alert: RedisReplicaLinkDown
        expr: redis_master_link_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no writes from its primary"
