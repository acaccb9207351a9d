#!lua flags=allow-oom
-- Says who holds the lock.
-- KEYS: the lock
-- Returns {holder's id, ms until the lease ends or -1}, or nil if the lock is free.
local lock = KEYS[1]

local kind = redis.call('TYPE', lock).ok
if kind == 'none' then
  return nil
end
local holder = kind == 'string' and redis.call('GET', lock) or redis.call('HKEYS', lock)[1]
return {holder, redis.call('PTTL', lock)}
