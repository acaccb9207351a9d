-- A wrk script for load/wide: buy.lua's summary, with other kinds of buyers.
--
--   wrk -s load/crowds.lua http://127.0.0.1:8080/api/sales/SALE/orders -- KIND
--
-- A request that follows from an answer goes out on whichever connection is free next.

dofile(debug.getinfo(1, "S").source:match("^@(.-)crowds%.lua$") .. "buy.lua")

local new_buyer, count_answer = request, response
local operator = {
  ["Content-Type"] = "application/json",
  ["Authorization"] = "Bearer " .. (os.getenv("SECKILL_TOKEN") or ""),
}
local follow_ups, kinds = {}, {}

local function uuid()
  local function hex() return math.random(0, 0xffff) end
  return ("%04x%04x-%04x-%04x-%04x-%04x%04x%04x"):format(hex(), hex(), hex(), hex(), hex(), hex(), hex(), hex())
end

local function purchase(buyer, key)
  operator["Idempotency-Key"] = key
  return wrk.format("POST", nil, operator, '{"buyer":"' .. buyer .. '","quantity":1}')
end

-- Each kind has the request that a newcomer sends, and perhaps the one that an answer leads to.
kinds.random = { first = function() return purchase(uuid(), uuid()) end }

-- Each buyer clicks twice more: once with the same key, and once with a new one.
kinds.repeating = {
  first = function()
    local buyer, key = uuid(), uuid()
    table.insert(follow_ups, purchase(buyer, uuid()))
    table.insert(follow_ups, purchase(buyer, key))
    return purchase(buyer, key)
  end,
}

kinds.paying = {
  first = new_buyer,
  next = function(status, _, body)
    return status == 201 and wrk.format("POST", "/api/orders/" .. body:match('"id":"([^"]+)"') .. "/pay", operator, "")
  end,
}

-- A guest opens the sale's page, which sets a cookie, and then sends its form.
local page = wrk.path:match("^/api(.*)/orders$")
kinds.guests = {
  first = function() return wrk.format("GET", page, {}) end,
  next = function(_, headers)
    local cookie = headers["set-cookie"]
    return cookie and wrk.format(
      "POST", page .. "/orders",
      { ["Content-Type"] = "application/x-www-form-urlencoded", ["Cookie"] = cookie:match("^[^;]+") },
      "quantity=1&key=" .. uuid()
    )
  end,
}

-- Each buyer picks one of the sales SALE-1 to SALE-1000.
local one_of_many = wrk.path:gsub("/orders$", "-%%d/orders")
kinds.scattered = {
  first = function()
    wrk.path = one_of_many:format(math.random(1000))
    return new_buyer()
  end,
}

local kind

function init(arguments)
  kind = assert(kinds[arguments[1]], "no such kind of buyer")
  math.randomseed(os.time())
end

function request()
  return table.remove(follow_ups) or kind.first()
end

function response(status, headers, body)
  count_answer(status, headers, body)
  local follow_up = kind.next and kind.next(status, headers, body)
  if follow_up then
    table.insert(follow_ups, follow_up)
  end
end
