#!lua flags=allow-oom
-- Builds the gate from the ledger's books, over whatever its keys hold. It spares a gate of this
-- epoch, which may have given out units already, and one of a later epoch unless told to replace it.
-- Keys: stock, gate.  Arguments: epoch, units left, units ever returned, lifetime in seconds, and
-- optionally "replace".
-- Result: none.
local ours, theirs = tonumber(ARGV[1]), tonumber(redis.pcall('HGET', KEYS[2], 'epoch'))
if theirs and (theirs == ours or theirs > ours and not ARGV[5]) then
  return
end

redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[4])
redis.call('DEL', KEYS[2])
redis.call('HSET', KEYS[2], 'epoch', ARGV[1], 'returned', ARGV[3])
redis.call('EXPIRE', KEYS[2], ARGV[4])
