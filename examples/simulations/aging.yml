# A steady flow of high priorities starves the low ones.
#
# For twenty minutes, urgent reports alone are more than the worker can do, so no routine one starts. With
# aging, a routine report that has waited two minutes ranks with a new urgent one. The urgent ones pay for it.
duration: 30m
concurrency: 4
dynamic_queues: [reports]

load:
  - { queue: reports, priority: 10, per_second: 2.1, from: 2m, until: 22m, run: [1s, 3s] }
  - { queue: reports, priority: 0, per_second: 0.2, run: [1s, 3s] }

compare:
  no aging: {}
  aging:
    queue_settings:
      reports: { aging_per_minute: 5 }
