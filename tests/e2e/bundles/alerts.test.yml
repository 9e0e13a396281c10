# Input for `promtool test rules`. Each alert fires for the instance `hit` and not for its look-alikes.
rule_files: [../../../docs/deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'redis_evicted_keys_total{instance="hit"}', values: 0x70 500+500x9}
      - {series: 'redis_evicted_keys_total{instance="steady"}', values: 0+500x80}
      - {series: 'redis_evicted_keys_total{instance="long_ago"}', values: 9000x80}
    alert_rule_test:
      - eval_time: 73m
        alertname: RedisEvictionSurge
        exp_alerts:
          - exp_labels: {instance: hit, severity: warning}
            exp_annotations: {summary: hit evicts over three times as fast as in the hour before}

  - interval: 1m
    input_series:
      - {series: 'redis_up{instance="hit"}', values: 1x30}
      - {series: 'redis_commands_total{instance="hit",cmd="flushall"}', values: _x10 1x20}
      - {series: 'redis_commands_total{instance="hit",cmd="flushdb"}', values: 4x19 5x10}
      - {series: 'redis_commands_total{instance="hit",cmd="get"}', values: 0+9x30}
      - {series: 'redis_up{instance="newly_scraped"}', values: _x10 1x20}
      - {series: 'redis_commands_total{instance="newly_scraped",cmd="flushall"}', values: _x10 7x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: RedisFlushed
        exp_alerts:
          - exp_labels: {instance: hit, cmd: flushall, severity: critical}
            exp_annotations: {summary: hit ran flushall}
      - eval_time: 22m
        alertname: RedisFlushed
        exp_alerts:
          - exp_labels: {instance: hit, cmd: flushdb, severity: critical}
            exp_annotations: {summary: hit ran flushdb}
      - {eval_time: 29m, alertname: RedisFlushed, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'redis_uptime_in_seconds{instance="hit"}', values: 9000+60x4 10+60x9}
      - {series: 'redis_uptime_in_seconds{instance="steady"}', values: 9000+60x14}
    alert_rule_test:
      - eval_time: 6m
        alertname: RedisRestarted
        exp_alerts:
          - exp_labels: {instance: hit, severity: warning}
            exp_annotations: {summary: hit started less than five minutes ago}
      - {eval_time: 12m, alertname: RedisRestarted, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'redis_master_repl_offset{instance="hit"}', values: 0+20000000x9}
      - {series: 'redis_connected_slave_offset_bytes{instance="hit",slave_ip="slow"}', values: 0+1000x9}
      - {series: 'redis_connected_slave_offset_bytes{instance="hit",slave_ip="sound"}', values: 0+20000000x9}
      - {series: 'redis_connected_slave_lag_seconds{instance="hit",slave_ip="silent"}', values: 0+30x9}
      - {series: 'redis_connected_slave_lag_seconds{instance="hit",slave_ip="sound"}', values: 1x9}
      - {series: 'redis_master_link_up{instance="hit"}', values: 1 1 0x7}
      - {series: 'redis_master_link_up{instance="blip"}', values: 1 1 1 1 1 0 1 1 1 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: RedisReplicaLagging
        exp_alerts:
          - exp_labels: {instance: hit, slave_ip: slow, severity: warning}
            exp_annotations: {summary: A failover of hit to slow would lose writes}
          - exp_labels: {instance: hit, slave_ip: silent, severity: warning}
            exp_annotations: {summary: A failover of hit to silent would lose writes}
      - eval_time: 5m
        alertname: RedisReplicaLinkDown
        exp_alerts:
          - exp_labels: {instance: hit, severity: warning}
            exp_annotations: {summary: hit gets no writes from its primary}
