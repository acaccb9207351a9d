#!lua flags=no-writes
-- Reads the gate.
-- Keys: stock, gate.
-- Result: {epoch, units left, units returned}, or nil if the gate is missing.
local left = tonumber(redis.call('GET', KEYS[1]))
local epoch, returned = unpack(redis.call('HMGET', KEYS[2], 'epoch', 'returned'))
if not left or not epoch then
  return nil
end
return { epoch, left, returned }
