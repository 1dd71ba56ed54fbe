#!lua flags=allow-oom
--@include base
return { shared('ZCARD', prefix .. 'schedule'), shared('ZCARD', prefix .. 'retry'), shared('ZCARD', prefix .. 'dead') }
