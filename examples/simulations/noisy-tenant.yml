# One customer's import holds up everyone else.
#
# In a plain queue the small tenants wait behind all 1,500 of its jobs. In a dynamic queue tenants take turns,
# so they wait only for a slot. A cap keeps slots free for them, and its price is that the import takes longer.
duration: 10m
concurrency: 10

load:
  - { queue: exports, tenant: giant, burst: 1500, from: 30s, run: [1s, 3s] }
  - { queue: exports, tenant: acme, per_second: 0.5, run: [1s, 3s] }
  - { queue: exports, tenant: tiny, per_second: 0.1, run: [1s, 3s] }

compare:
  plain: {}
  turns:
    dynamic_queues: [exports]
  capped:
    queue_settings:
      exports: { dynamic: true, tenant_concurrency: 6 }
