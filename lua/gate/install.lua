#!lua flags=allow-oom
-- Builds the gate from the ledger's books, unless one of this epoch or a later one is there.
-- Keys: stock, gate.  Arguments: epoch, units left, units ever returned, lifetime in seconds.
-- Result: none.
local epoch = tonumber(redis.call('HGET', KEYS[2], 'epoch'))
if epoch and epoch >= tonumber(ARGV[1]) then
  return
end

redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[4])
redis.call('HSET', KEYS[2], 'epoch', ARGV[1], 'returned', ARGV[3])
redis.call('EXPIRE', KEYS[2], ARGV[4])
