-- The store's step, run inside Redis on a batch of plans. Its twin is store/step.cpp.
--
-- It decides and stores, and answers with what each key held before the batch, then the time. From those
-- the caller works out every decision with the twin, so no per-request result is built here.
--
-- The whole batch happens at one instant, which makes every counter a whole number, `used`, that plans
-- move up and down. An algorithm only has to open a key into that number and close the number back into
-- the key. A key that holds anything we did not write opens empty. Slots, whose keys come last, are
-- not numbers but sets of tickets, and slots.lua deals with them. guards.lua has the keys just before those.
--
-- ARGV is made by program.cpp, and format.hpp describes the values. Numbers are doubles: they are exact
-- below 2^53, and must be formatted with %d before Redis sees them.

local TAKE, REFUND, TAKE_WITH_LONE_KEYS = 0, 1, 7
local BUCKET, LOG = 0, 2
local CALL_KEY_LIFE_MS = 48 * 3600e3

---@type number[][], number[], number[], number[], string, number, number, number, number, number, number?
local settings, lone_groups, shared_limits, runs, tickets, rate_keys, lone, latest_time, call_number,
  runs_when_full, given_time = cmsgpack.unpack(ARGV[1])

local now = given_time
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1e6 + time[2]
end
---@cast now number

-- A full Redis refuses a script's first write if that can take memory, and none after it. This one deletes
-- nothing.
if runs_when_full == 1 then redis.pcall('DEL', KEYS[1] .. '-') end

-- A call that may be sent twice has a number and a last key, which keeps the highest number that has run.
if call_number > 0 then
  local key = table.remove(KEYS)
  if (tonumber(redis.call('MGET', key)[1]) or 0) >= call_number then return 0 end
  redis.call('SET', key, string.format('%d', call_number), 'PXAT',
    string.format('%d', now / 1000 + CALL_KEY_LIFE_MS))
end

---@type (string|number|false)[]
local values = rate_keys > 0 and redis.call('MGET', unpack(KEYS, 1, rate_keys)) or {}

-- Asking fails where there is no such command. For a few keys it is not worth the time.
local set, flush = redis.call, nil
if rate_keys >= 8 then
  local known, allowed = pcall(redis.acl_check_cmd, 'MSETEX', '1', KEYS[1], '')
  if known and allowed then set, flush = require('alike') end
end

local function answer()
  if flush then flush() end
  values[#KEYS + 1] = now
  return values
end

-- All that lone takes need.
---@class LoneLimit
---@field size number The most that one request can ever take.
---@field take_each fun(first: number, last: number, units: number, kept: number): number Opens, takes from
--- and closes each key. Gives how many had no room.

-- `open` gives used, the capacity and backlog that hold now, and two notes that the others take back.
---@class Limit: LoneLimit
---@field capacity number A request is admitted if `used` then stays within this,
---@field backlog number and if `used` was within this before it.
---@field ceiling number Where `used` saturates.
---@field open fun(index: number): number, number, number, any, any
---@field close fun(index: number, used: number, refunded: number|false, a: any, b: any)
---@field leave? fun(index: number) In place of `close`, for a key whose `used` has not changed.
---@field give_back fun(index: number, units: number, mark: number): any True if the key is gone.
---@field wait? fun(used: number, units: number, a: any): number Until the turn of a take that is admitted.
---@field reveal? fun(units: number, a: any, b: any) Puts in the answer the entry of the nth oldest unit.
---@field excerpt? fun(a: any, b: any): string The answer for a key that is too big to send whole.

-- When no two requests share a key, the counters' tables are not built, which shows on a call with one key.
local only_lone = lone == #KEYS and #runs == 0

-- The build puts each module's text in place of its `require`, so one that is not needed costs nothing.
local bucket, window
---@type Limit[]
local limits = {}
for i = 1, #settings do
  local setting = settings[i]
  if setting[1] == BUCKET then
    bucket = bucket or require('bucket')
    limits[i] = bucket(values, now, set, only_lone, setting) --[[@as Limit]]
  else
    window = window or require('window')
    limits[i] = window(values, now, set, setting[1] == LOG, unpack(setting, 2))
  end
end

-- A key that one take has to itself, as most do, needs nothing kept between open and close. Such keys come
-- first, and are used in order.
local lone_used = 0

-- Takes from the next `count` of them until `room` takes have been admitted, and gives how many were.
---@param limit Limit
---@param units number
---@param kept number
---@param count number
---@param room number
---@return number
local function take_from_lone_keys(limit, units, kept, count, room)
  local taken, last = 0, lone_used + count
  if units + kept > limit.size then room = 0 end
  while lone_used < last do
    local stretch = last - lone_used
    -- The rest are still opened, which weeds out values that are not ours.
    if taken == room then kept = math.huge elseif stretch > room - taken then stretch = room - taken end
    taken = taken + stretch - limit.take_each(lone_used + 1, lone_used + stretch, units, kept)
    lone_used = lone_used + stretch
  end
  return taken
end

for at = 1, #lone_groups, 4 do
  local count = lone_groups[at + 3]
  take_from_lone_keys(limits[lone_groups[at]], lone_groups[at + 1], lone_groups[at + 2], count, count)
end

if only_lone then return answer() end

-- These come first, so that the answer, which holds the keys as they then stand, needs no twin for them.
if ARGV[2] then
  local give_backs = cmsgpack.unpack(ARGV[2])
  for at = 1, #give_backs, 3 do
    local key, units, mark = unpack(give_backs, at, at + 2)
    local index = lone + key
    local gone = limits[shared_limits[key]].give_back(index, units, mark)
    if flush then flush() end
    values[index] = not gone and redis.call('MGET', KEYS[index])[1]
  end
end

---@class Counter
---@field limit Limit
---@field used number
---@field refunded number|false Units given back in this batch, or false once `used` has been 0.
---@field capacity number
---@field backlog number
---@field a any
---@field b any
---@field changed boolean

---@type Counter[]
local counters = {}
for i = 1, #shared_limits do
  local limit = limits[shared_limits[i]]
  local used, capacity, backlog, a, b = limit.open(lone + i)
  counters[i] = {
    limit = limit, used = used, refunded = used > 0 and 0, capacity = capacity, backlog = backlog,
    a = a, b = b, changed = false,
  }
end

-- How many of `times` like takes every claim has room for. A claim is a counter, its need, its units
-- and what it must leave.
---@param first number
---@param last number
---@param times number
---@return number
local function admitted(first, last, times)
  for at = first, last, 4 do
    local counter, need, units, kept = counters[runs[at]], runs[at + 1], runs[at + 2], runs[at + 3]
    local spare = counter.capacity - need
    if spare > counter.backlog then spare = counter.backlog end
    spare = spare - counter.used - kept
    if spare < 0 or need + kept > counter.limit.size then return 0 end
    if spare < (times - 1) * units then times = (spare - spare % units) / units + 1 end
  end
  return times
end

---@type Slots|false
local slots = rate_keys < #KEYS and require('slots')(values, now, runs, tickets, latest_time)

---@type Guards|false
local guards = lone + #counters < rate_keys and require('guards')(values, now, runs)

local at, first_slot = 1, 0

---@param claim number
---@return boolean
local function refuses(claim)
  if claim < first_slot then return admitted(claim, claim, 1) == 0 end
  return slots and not slots.have_room(claim, claim)
end

while at <= #runs do
  local action, asked, first = runs[at], runs[at + 1], at + 5
  local own = action == TAKE_WITH_LONE_KEYS and first
  if own then action, first = TAKE, first + 3 end
  first_slot = first + 4 * runs[at + 2]
  local first_guard = first_slot + 4 * runs[at + 3]
  at = first_guard + 8 * runs[at + 4]
  local has_slots, has_guards, wait = first_slot < first_guard, first_guard < at, 0
  local banned = guards and has_guards and guards.open(action, first, first_guard, at - 1)
  local times = action == TAKE and first < first_slot and admitted(first, first_slot - 1, asked) or asked
  if own then times = take_from_lone_keys(limits[runs[own]], runs[own + 1], runs[own + 2], asked, times) end
  if slots and has_slots and asked > 1 then
    slots.apply_to_each(action, first_slot, asked)
    has_slots = false
  end
  if slots and has_slots and action == TAKE and not slots.have_room(first_slot, first_guard - 1) then
    times = 0
  end
  if banned then
    times = 0
  elseif guards and has_guards then
    if times > 0 then guards.take_turns() else guards.strike(first, first_guard, at - 1, refuses) end
  end
  for claim = first, first_slot - 1, 4 do
    local counter, units = counters[runs[claim]], times * runs[claim + 2]
    local limit, used = counter.limit, counter.used
    if units > 0 then
      if has_slots and limit.wait then
        wait = math.max(wait, limit.wait(used, units, counter.refunded and counter.a or 0))
      end
      if action == REFUND then
        used, counter.refunded = used - units, counter.refunded and counter.refunded + units
      else
        used = used + units
      end
      if used > limit.ceiling then used = limit.ceiling end
      if used <= 0 then
        used, counter.refunded, counter.capacity, counter.backlog = 0, false, limit.capacity, limit.backlog
        -- A bucket's second note is its hidden use, which goes with the rest.
        if limit.leave then counter.b = 0 end
      end
      counter.used, counter.changed = used, true
    end
    -- The twin will ask when there is more, and when a refused take can come back.
    if limit.reveal and counter.refunded then
      local excess = used + runs[claim + 3] - limit.size
      local next_unit = counter.refunded + math.max(excess + 1, 1)
      if next_unit > 1 then limit.reveal(next_unit, counter.a, counter.b) end
      if times < asked then
        limit.reveal(counter.refunded + excess + runs[claim + 1], counter.a, counter.b)
      end
    end
  end
  if slots and has_slots then slots.apply(action, first_slot, times > 0 and first_guard - 1 or 0, wait) end
end
if slots then slots.close() end
if guards then guards.close() end

for i = 1, #counters do
  local counter = counters[i]
  local limit = counter.limit
  if counter.changed then
    limit.close(lone + i, counter.used, counter.refunded, counter.a, counter.b)
  elseif limit.leave and values[lone + i] then
    limit.leave(lone + i)
  end
  if limit.excerpt then values[lone + i] = limit.excerpt(counter.a, counter.b) end
end

return answer()
