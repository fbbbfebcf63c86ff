-- Slots and probes, as step.lua needs them. The twin of algorithms/slots.hpp.

local keys, call, try = KEYS, redis.call, redis.pcall
local pack, format, sub = struct.pack, string.format, string.sub

local TAKE, RELEASE, RENEW, FAIL_PROBE = 0, 3, 4, 6
local ENDED_PROBE_LEASE = 3600e6
local LEAST_CLOCK_STEP, MAX_RECOVERED = 1e6, 1000
local ONE_HOLDER = pack('<I4I4I4', 1, 0, 0)

-- A claim is four numbers in `runs`: its key, how many slots there are, the lease, and 1 for a probe.
---@class Slots
---@field have_room fun(first: number, last: number): boolean
---@field apply fun(action: number, first: number, last: number, wait: number) Moves on to the next ticket.
---@field apply_to_each fun(action: number, at: number, times: number) For keys that no other run has.
---@field close fun()

---@param values (string|number|false)[]
---@param now number
---@param runs number[]
---@param tickets string
---@param latest_time number The latest that the caller has seen Redis's clock show.
---@return Slots
return function(values, now, runs, tickets, latest_time)
  local now_text, next_ticket = format('%d', now), 1
  -- By key: whether it is known to have been empty; its holders before the batch, once a take has counted
  -- them; how many have joined or left since; the probes that had ended and failed; the tickets that were
  -- found in it; and the latest lapse written.
  local was_empty, before, change, ended, failed, found, latest = {}, {}, {}, {}, {}, {}, {}
  -- Nearly all of a batch's leases end at the same time.
  local last_lapse, last_lapse_text, last_expiry, last_expiry_text

  -- A key of another type is not ours. After any other error, the second try raises it.
  local function drop_lapsed(key)
    local reply = try('ZREMRANGEBYSCORE', key, '-inf', now_text)
    if type(reply) == 'number' then return end
    if reply.err:find('WRONGTYPE') then call('DEL', key) end
    call('ZREMRANGEBYSCORE', key, '-inf', now_text)
  end

  local function open(index, probes)
    local key = keys[index]
    change[index] = 0
    drop_lapsed(key)
    if probes == 0 then return end
    ended[index], failed[index] = 0, 0
    for _, holder in ipairs(call('ZRANGE', key, 0, -1)) do
      if #holder == 9 then ended[index] = ended[index] + 1 end
      if holder:sub(9) == '-' then failed[index] = failed[index] + 1 end
    end
  end

  -- After the clock has stepped back, a slot from before the step lapses within one more lease. The memory
  -- store's clock never steps back, so this has no twin.
  local function recover_from_clock_step(key, lease)
    local from = format('(%d', math.max(now + lease, latest_time - lease))
    for _, holder in ipairs(call('ZRANGEBYSCORE', key, from, '+inf', 'LIMIT', 0, MAX_RECOVERED)) do
      if #holder == 8 then call('ZADD', key, format('%d', now + lease), holder) end
    end
  end

  local function count(index, lease, probes, life)
    -- All of our keys expire.
    if life == -1 then call('DEL', keys[index]) end
    if life < 0 then
      was_empty[index], before[index], change[index] = true, 0, 0
    else
      if not change[index] then open(index, probes) end
      before[index] = call('ZCARD', keys[index]) - change[index]
      if lease > 0 and latest_time > now + LEAST_CLOCK_STEP then
        recover_from_clock_step(keys[index], lease)
      end
    end
  end

  local function hold(index, holder, lapse)
    if lapse ~= last_lapse then last_lapse, last_lapse_text = lapse, format('%d', lapse) end
    call('ZADD', keys[index], last_lapse_text, holder)
    if lapse > (latest[index] or 0) then latest[index] = lapse end
  end

  -- Returns whether the ticket holds the slot.
  local function use(action, index, ticket, lease)
    if action == RENEW then
      local lapse = call('ZSCORE', keys[index], ticket)
      if lapse then hold(index, ticket, math.max(tonumber(lapse) or 0, now + lease)) end
      return lapse
    end
    if call('ZREM', keys[index], ticket) == 0 then return false end
    if action == RELEASE then
      change[index] = change[index] - 1
    else
      hold(index, ticket .. (action == FAIL_PROBE and '-' or '+'), now + ENDED_PROBE_LEASE)
    end
    return true
  end

  local function have_room(first, last)
    local room = true
    for at = first, last, 4 do
      local index = runs[at]
      if not before[index] then
        count(index, runs[at + 2], runs[at + 3], change[index] and 0 or call('PTTL', keys[index]))
      end
      if before[index] + change[index] >= runs[at + 1] then room = false end
    end
    return room
  end

  local function apply(action, first, last, wait)
    local ticket = sub(tickets, next_ticket, next_ticket + 7)
    next_ticket = next_ticket + 8
    for at = first, last, 4 do
      local index, lease = runs[at], runs[at + 2]
      if action ~= TAKE then
        if not change[index] then open(index, runs[at + 3]) end
        if use(action, index, ticket, lease) then
          local known = found[index]
          -- A renewal leaves the ticket there to be found again.
          if not known then found[index] = { [ticket] = true } else known[ticket] = true end
        end
      elseif lease > 0 then
        hold(index, ticket, now + wait + -wait % 1000 + lease)
        change[index] = change[index] + 1
      end
    end
  end

  -- Most takes find no key and most releases find their ticket, and neither then needs anything kept.
  local function apply_to_each(action, at, times)
    local slots, lapse = runs[at + 1], now + runs[at + 2]
    local lapse_text, expiry_text = format('%d', lapse), format('%d', (lapse + 999) / 1000)
    for index = runs[at], runs[at] + times - 1 do
      local key, ticket = keys[index], sub(tickets, next_ticket, next_ticket + 7)
      next_ticket = next_ticket + 8
      if action == RELEASE then
        drop_lapsed(key)
        values[index] = call('ZREM', key, ticket) == 1 and ONE_HOLDER .. ticket
      else
        local life = call('PTTL', key)
        if life == -2 then
          call('ZADD', key, lapse_text, ticket)
          call('PEXPIREAT', key, expiry_text)
          values[index] = false
        else
          count(index, runs[at + 2], 0, life)
          if before[index] < slots then hold(index, ticket, lapse) end
        end
      end
    end
  end

  local function close()
    for index in pairs(change) do
      local lapse = latest[index]
      if lapse then
        if not was_empty[index] then lapse = call('ZRANGE', keys[index], -1, -1, 'WITHSCORES')[2] or lapse end
        if lapse ~= last_expiry then
          last_expiry, last_expiry_text = lapse, format('%d', (math.min(lapse + 0, 2 ^ 53) + 999) / 1000)
        end
        call('PEXPIREAT', keys[index], last_expiry_text)
      end
      if was_empty[index] then
        values[index] = false
      else
        local named, size = { '' }, 0
        for ticket in pairs(found[index] or {}) do
          size = size + 1
          named[size + 1] = ticket
        end
        named[1] = pack('<I4I4I4', before[index] or size, ended[index] or 0, failed[index] or 0)
        values[index] = table.concat(named)
      end
    end
  end

  return { have_room = have_room, apply = apply, apply_to_each = apply_to_each, close = close }
end
