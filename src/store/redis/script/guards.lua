-- Bans and fair shares, as step.lua needs them. The twin of store/guards.cpp, and of ban.hpp and fairness.hpp
-- in algorithms/.

local keys, call, pack, unpack_bytes, format = KEYS, redis.call, struct.pack, struct.unpack, string.format
local abs, max, min = math.abs, math.max, math.min

local REFUND = 1
local BAN, STRIDE = 0, 8
local SHARED_MARKS, OWN_MARK = '<dI7ddI7I7', '<dI7'
local BETWEEN_FLOORS, UNIT_WEIGHT, SPARE_REQUESTS = 1e6, 1000, 6
local LEFT_BY_LEADER, LEFT_BY_LONE_TENANT, MOST_LEFT_BY_OTHERS = 0.5, 0.05, 0.4

-- A guard is eight numbers in `runs`; Program::encode_guards gives them.
---@class Guards
---@field open fun(action: number, claims: number, first: number, last: number): boolean True if banned.
---@field strike fun(claims: number, first: number, last: number, refuses: fun(claim: number): boolean)
---@field take_turns fun()
---@field close fun()

---@param values (string|number|false)[]
---@param now number
---@param runs number[]
---@return Guards
return function(values, now, runs)
  -- By key: a ban's record or the marks that tenants share, as they now stand, and which are to be written.
  local states, changed = {}, {}
  -- A tenant's own mark, or false, needs no table; and its expiry if it is to be written.
  local own_marks, own_changed = {}, {}
  -- Six entries for each turn that the last run may take.
  local turns, turns_end = {}, 0

  -- Bytes that are not ours nearly always read as a time to come, on a key that does not expire.
  local function is_ours(index, time, expected)
    return time < 2 ^ 53 and (time <= expected or call('PTTL', keys[index]) ~= -1)
  end

  local function bytes_of(state)
    if state.top then
      return pack(SHARED_MARKS, state.top, state.expires, state.floor, state.next_floor, state.turned,
        state.contested)
    end
    return pack('<I7I6' .. string.rep('I7', #state.strikes), state.ends, state.length, unpack(state.strikes))
  end

  local function read_record(index, within)
    local value, strikes = values[index], {}
    if value and #value >= 13 and (#value - 13) % 7 == 0 then
      local ends, length = unpack_bytes('<I7I6', value)
      local written = ends - length
      for at = 14, #value, 7 do
        local time = unpack_bytes('<I7', value, at)
        if time > written then written = time end
        if time > now - within then strikes[#strikes + 1] = min(time, now) end
      end
      if is_ours(index, max(written, ends), now) then
        local record = { ends = min(ends, now + length), length = length, strikes = strikes }
        -- After the clock has stepped back, what now lies ahead is taken to have just happened.
        if written > now then call('SET', keys[index], bytes_of(record), 'KEEPTTL') end
        return record
      end
    end
    values[index] = false
    return { ends = 0, length = 0, strikes = {} }
  end

  local function read_marks(index, life)
    local value = values[index]
    if value and #value == 45 then
      local top, expires, floor, next_floor, turned, contested = unpack_bytes(SHARED_MARKS, value)
      if abs(top) < 1e100 and abs(floor) < 1e100 and abs(next_floor) < 1e100 and turned <= now
        and contested <= expires and expires > now and is_ours(index, expires, now + life) then
        return {
          top = top, expires = expires, floor = floor, next_floor = next_floor, turned = turned,
          contested = contested,
        }
      end
    end
    values[index] = false
    return { top = 0, expires = 0, floor = 0, next_floor = 0, turned = 0, contested = 0 }
  end

  local function read_own_mark(index, life)
    local value = values[index]
    if value and #value == 15 then
      local mark, expires = unpack_bytes(OWN_MARK, value)
      if abs(mark) < 1e100 and expires > now and is_ours(index, expires, now + life) then
        return mark
      end
    end
    values[index] = false
    return false
  end

  local function state_of(index, read, setting)
    states[index] = states[index] or read(index, setting)
    return states[index]
  end

  -- Adds what the tenant must leave to what its claim keeps.
  local function open_turn(claim, own_key, shared_key, weight, band, spare, life)
    local shared, own = states[shared_key] or state_of(shared_key, read_marks, life), own_marks[own_key]
    if own == nil then
      own = read_own_mark(own_key, life)
      own_marks[own_key] = own
    end
    local top, floor, since, units = shared.top, shared.floor, now - shared.turned, runs[claim + 1]
    if since >= BETWEEN_FLOORS then floor = since >= 2 * BETWEEN_FLOORS and top or shared.next_floor end
    local stride = units * UNIT_WEIGHT / weight
    local base = floor - SPARE_REQUESTS * stride
    local start = own and own > top and top or own or base
    if start < base then start = base end
    if shared.expires == 0 then start = 0 end
    local finish = start + stride
    local leads, leave = finish > top or base >= top, band * LEFT_BY_LEADER
    if not leads then
      leave = band * (MOST_LEFT_BY_OTHERS * (start - base) / (top - base))
    elseif now >= shared.contested then
      leave = min(max(band * LEFT_BY_LONE_TENANT, units), leave)
    end
    runs[claim + 3] = runs[claim + 3] + (leave < spare and leave - leave % 1 or spare)
    if runs[claim + 2] == 0 then return end
    local at = turns_end
    turns[at + 1], turns[at + 2], turns[at + 3] = shared_key, own_key, floor
    turns[at + 4], turns[at + 5], turns[at + 6] = finish, leads, now + life
    turns_end = at + 6
  end

  local function open(action, claims, first, last)
    local banned = false
    turns_end = 0
    for at = first, last, STRIDE do
      local index = runs[at + 2]
      if runs[at] ~= BAN then
        open_turn(claims + runs[at + 1] - 1, index, runs[at + 3], runs[at + 4], runs[at + 5], runs[at + 6],
          runs[at + 7])
      elseif action == REFUND then
        state_of(index, read_record, runs[at + 4])
        states[index], changed[index] = { ends = 0, length = 0, strikes = {}, expires = 0 }, true
      elseif values[index] or states[index] then
        banned = state_of(index, read_record, runs[at + 4]).ends > now or banned
      end
    end
    return banned
  end

  local function add_strike(index, after, within, first_length, longest)
    local record = state_of(index, read_record, within)
    local memory = longest > first_length and longest or 0
    local strikes = record.strikes
    strikes[#strikes + 1], changed[index] = now, true
    if #strikes < after then
      record.expires = max(record.ends + memory, max(unpack(strikes)) + within)
      return
    end
    local repeated = now < record.ends + memory
    record.length = repeated and min(max(2 * record.length, first_length), longest) or first_length
    record.strikes, record.ends = {}, now + record.length
    record.expires = record.ends + memory
  end

  local function strike(claims, first, last, refuses)
    for at = first, last, STRIDE do
      if runs[at] == BAN and runs[at + 1] > 0 and refuses(claims + runs[at + 1] - 1) then
        add_strike(unpack(runs, at + 2, at + 6))
      end
    end
  end

  local function take_turns()
    for at = 1, turns_end, 6 do
      local shared, own_key, finish, expires = states[turns[at]], turns[at + 1], turns[at + 3], turns[at + 5]
      if now - shared.turned >= BETWEEN_FLOORS then
        shared.floor, shared.next_floor, shared.turned = turns[at + 2], shared.top, now
      end
      if finish > shared.top then shared.top = finish end
      if not turns[at + 4] then shared.contested = expires end
      if shared.expires < expires then shared.expires = expires end
      changed[turns[at]], own_marks[own_key], own_changed[own_key] = true, finish, expires
    end
  end

  local function close()
    for index in pairs(changed) do
      local state = states[index]
      if state.expires == 0 then
        call('DEL', keys[index])
      else
        call('SET', keys[index], bytes_of(state), 'PXAT', format('%d', (state.expires + 999) / 1000))
      end
    end
    local last_expires, expiry
    for index, expires in pairs(own_changed) do
      if expires ~= last_expires then last_expires, expiry = expires, format('%d', (expires + 999) / 1000) end
      call('SET', keys[index], pack(OWN_MARK, own_marks[index], expires), 'PXAT', expiry)
    end
  end

  return { open = open, strike = strike, take_turns = take_turns, close = close }
end
