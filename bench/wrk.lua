-- wrk -t1 -s wrk.lua URL -- fill|measure KEYS BATCH
--
-- Asks about every key in turn, in a shuffled order. The requests are built ahead, so that wrk takes little
-- CPU from the server. `fill` exits once each key has been asked about. A BATCH above 1 uses the batch
-- endpoint.
-- luacheck: globals init request response done, read globals wrk

---@type string[]
local requests = {}
local sent, answered = 0, 0

---@param count integer
---@return integer[]
local function shuffled_users(count)
  local users = {}
  for last = 1, count do
    local place = math.random(last)
    users[last] = users[place]
    users[place] = last - 1
  end
  return users
end

---@param users integer[]
---@param first integer
---@param batch integer
---@return string
local function build_request(users, first, batch)
  if batch == 1 then
    return wrk.format("GET", "/v1/check/api?user=" .. users[first])
  end
  local checks = {}
  for index = 1, batch do
    checks[index] = string.format('{"name":"api","attributes":{"user":"%d"}}', users[first + index - 1])
  end
  local body = "[" .. table.concat(checks, ",") .. "]"
  return wrk.format("POST", "/v1/check", { ["Content-Type"] = "application/json" }, body)
end

---@param status integer
---@param _ table<string, string>
---@param body string
local function demand_admission(status, _, body)
  if status ~= 200 or body:find('"allowed":false', 1, true) then
    io.stderr:write("a request was not admitted: ", status, " ", body:sub(1, 400), "\n")
    os.exit(1)
  end
end

---@param status integer
---@param headers table<string, string>
---@param body string
local function exit_when_filled(status, headers, body)
  demand_admission(status, headers, body)
  answered = answered + 1
  if answered == #requests then
    os.exit(0)
  end
end

---@param args string[]
function init(args)
  local keys, batch = tonumber(args[2], 10), tonumber(args[3], 10)
  local users = shuffled_users(keys)
  for first = 1, keys - batch + 1, batch do
    requests[#requests + 1] = build_request(users, first, batch)
  end
  -- A response function makes wrk copy every answer into Lua. Only a batch hides refusals behind a 200.
  if args[1] == "fill" then
    response = exit_when_filled
  elseif batch > 1 then
    response = demand_admission
  end
end

---@return string
function request()
  sent = sent % #requests + 1
  return requests[sent]
end

---@param summary {requests: integer, duration: integer, errors: table<string, integer>}
---@param latency {percentile: fun(self: any, percent: number): integer}
function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  print("figures", summary.requests, errors, summary.duration, latency:percentile(99))
end
