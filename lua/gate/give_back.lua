#!lua flags=allow-oom
-- Puts returned units back on sale, and keeps the gate alive. It is told the ledger's running
-- total, not a difference, so a call that is repeated, late or lost does no harm.
-- Keys: stock, gate.  Arguments: epoch, units ever returned, lifetime in seconds.
-- Result: {epoch, units left, units returned}, or nil if the gate is missing.
local left = tonumber(redis.call('GET', KEYS[1]))
local epoch, returned = unpack(redis.call('HMGET', KEYS[2], 'epoch', 'returned'))
if not left or not epoch then
  return nil
end

if epoch == ARGV[1] and ARGV[2] - returned > 0 then
  left = redis.call('INCRBY', KEYS[1], ARGV[2] - returned)
  returned = ARGV[2]
  redis.call('HSET', KEYS[2], 'returned', returned)
end
redis.call('EXPIRE', KEYS[1], ARGV[3])
redis.call('EXPIRE', KEYS[2], ARGV[3])
return { epoch, left, returned }
