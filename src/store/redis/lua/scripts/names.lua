#!lua flags=allow-oom
--@include base
return {
  shared('SMEMBERS', prefix .. 'queues'),
  shared('LRANGE', prefix .. 'dynamic_queues', 0, -1),
  redis.call('SMEMBERS', own .. 'queues'),
}
