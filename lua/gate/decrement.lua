#!lua flags=allow-oom
-- Takes units without looking at how many are left: that was the caller's job.
-- Keys: stock, gate, lock.  Arguments: the epoch that was read, units, the lock's owner if any.
-- Result: {epoch, units taken, units left}, or nil if what the caller read no longer counts.
local epoch, units, owner = ARGV[1], ARGV[2], ARGV[3]

-- A holder that was frozen past its lease wakes up believing that it still has the lock.
if owner and redis.pcall('HEXISTS', KEYS[3], owner) ~= 1 then
  return nil
end
if redis.call('HGET', KEYS[2], 'epoch') ~= epoch or redis.call('EXISTS', KEYS[1]) == 0 then
  return nil
end
return { epoch, units, redis.call('DECRBY', KEYS[1], units) }
