-- A wrk script: every request is a new buyer with a new key, who wants one unit.
--
--   wrk -s load/buy.lua http://127.0.0.1:8080/api/sales/SALE/orders
--
-- The operator's token comes from SECKILL_TOKEN. The last line printed is a summary in JSON.

local headers = {
  ["Content-Type"] = "application/json",
  ["Authorization"] = "Bearer " .. (os.getenv("SECKILL_TOKEN") or ""),
}
local threads, sent = {}, 0

-- Globals, because that is how wrk passes values between its threads.
crowd, answers = "", {}

function setup(thread)
  table.insert(threads, thread)
  thread:set("crowd", os.time() .. "-" .. #threads)
end

function request()
  sent = sent + 1
  -- Scrambled, since real buyers do not arrive in the order of a database's index.
  local buyer = crowd .. "-" .. sent * 7919 % 1000000007
  headers["Idempotency-Key"] = "key-" .. sent
  return wrk.format("POST", nil, headers, '{"buyer":"' .. buyer .. '","quantity":1}')
end

function response(status, _, body)
  local code = status == 201 and "confirmed" or body:match('"code":%s*"([%w_]+)"') or "http_" .. status
  answers[code] = (answers[code] or 0) + 1
end

function done(summary, latency)
  local errors = summary.errors
  local totals = { no_answer = errors.connect + errors.read + errors.write + errors.timeout }
  for _, thread in ipairs(threads) do
    for code, count in pairs(thread:get("answers")) do
      totals[code] = (totals[code] or 0) + count
    end
  end
  local fields = {}
  for code, count in pairs(totals) do
    table.insert(fields, string.format('"%s":%d', code, count))
  end
  print(string.format(
    '{"seconds":%f,"p50_ms":%f,"p99_ms":%f,"longest_ms":%f,"answers":{%s}}',
    summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, latency.max / 1e3,
    table.concat(fields, ",")
  ))
end
