# Weights count jobs, not time.
#
# `web` has five times the weight of `bulk`, and needs only four of the ten slots. But a bulk job takes fifty
# times as long, so `bulk` holds nine slots and `web` falls behind. FairShare weighs slot time, and `web` keeps
# up, though it must wait for slots that it lent. Reserved slots end that wait, and their price is idle time.
duration: 3m
concurrency: 10
queues:
  - [web, 5]
  - [bulk, 1]

load:
  - { queue: web, per_second: 40, run: [50ms, 150ms] }
  - { queue: bulk, burst: 400, from: 20s, run: [2s, 8s] }

compare:
  round robin: {}
  fair share:
    polling_strategy: FairShare
  reserved:
    queues:
      - { name: web, reserved_slots: 6 }
      - bulk
