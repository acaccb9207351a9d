#!lua flags=allow-oom
-- Puts returned units back on sale, and keeps the gate alive. It is told the ledger's running
-- total, not a difference, so a call that is repeated, late or lost does no harm.
-- Keys: stock, gate, lock.  Arguments: epoch, units ever returned, lifetime in seconds.
-- Result: {epoch, units left, units returned}, or nil if the gate is missing.

-- No lock of ours is without a lease. Whatever else lies at its key would stop the sale for ever.
redis.call('EXPIRE', KEYS[3], 3, 'NX')

if redis.call('EXISTS', KEYS[1]) == 0 or not redis.call('HGET', KEYS[2], 'returned') then
  return nil
end

-- Adding 0 fails on anything but a plain integer, such as 010 or 5.5, as a purchase would.
local left = redis.call('INCRBY', KEYS[1], 0)
local epoch = redis.call('HINCRBY', KEYS[2], 'epoch', 0)
local returned = redis.call('HINCRBY', KEYS[2], 'returned', 0)

local owed = ARGV[2] - returned
if epoch == tonumber(ARGV[1]) and owed > 0 then
  left = redis.call('INCRBY', KEYS[1], owed)
  returned = redis.call('HINCRBY', KEYS[2], 'returned', owed)
end
redis.call('EXPIRE', KEYS[1], ARGV[3])
redis.call('EXPIRE', KEYS[2], ARGV[3])
return { epoch, left, returned }
