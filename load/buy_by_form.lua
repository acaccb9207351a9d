-- A wrk script: guests take turns to send a sale's form, each time with a new key.
--
-- SECKILL_GUESTS names a file with one guest's cookie on each line.

local cookies, sent = {}, 0
for cookie in io.lines(os.getenv("SECKILL_GUESTS")) do
  table.insert(cookies, cookie)
end

function request()
  sent = sent + 1
  local headers = {
    ["Content-Type"] = "application/x-www-form-urlencoded",
    ["Sec-Fetch-Site"] = "same-origin",
    ["Cookie"] = cookies[sent % #cookies + 1],
  }
  return wrk.format("POST", nil, headers, string.format("quantity=1&key=%032x", sent))
end
