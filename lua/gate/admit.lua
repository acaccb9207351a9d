#!lua flags=allow-oom
-- Names the holder of a lock that is kept outside Redis, so that decrement.lua can check it.
-- Whoever was named before can no longer write.
-- Keys: stock, gate, lock.  Arguments: the holder's id, for how many ms it may write.
-- Result: none.
redis.call('DEL', KEYS[3])
redis.call('HSET', KEYS[3], ARGV[1], 1)
redis.call('PEXPIRE', KEYS[3], ARGV[2])
