#!lua flags=allow-oom
--@include lease
renew(request.worker, request.leaseMs)
