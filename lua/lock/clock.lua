#!lua flags=allow-oom
-- Reads the clock of the server that holds a key, which a bare TIME cannot do on a cluster.
-- KEYS: the job's record
-- Returns {seconds, microseconds} since 1970.
return redis.call('TIME')
