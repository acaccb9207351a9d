#!lua flags=allow-oom
-- Takes each quantity in turn, if that many units are left.
-- Keys: stock, gate.  Arguments: the quantities.
-- Result: {epoch, units taken, units left}, or nil if the gate is missing.
local left = tonumber(redis.call('GET', KEYS[1]))
local epoch = redis.call('HGET', KEYS[2], 'epoch')
if not left or not epoch then
  return nil
end

local taken = 0
for _, quantity in ipairs(ARGV) do
  if taken + quantity <= left then
    taken = taken + quantity
  end
end

if taken > 0 then
  left = redis.call('DECRBY', KEYS[1], taken)
end
return { epoch, taken, left }
