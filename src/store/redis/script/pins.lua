-- One call on the pins that store/pins.hpp describes. redis_board.cpp makes the arguments.
--
-- `pins` is a hash that never expires. Each pin is stored under its name, after its end in 7 bytes, and
-- the field with the empty name holds the version. One named by a space holds the time at which a change
-- made the hash, until a node that knew an earlier one has put that one's pins back.
--
-- The other keys are an index, which is built again whenever it does not match that version, as after a
-- change by a node of release 0.3.
--
--   feed    each name, scored by the version of its last change. The empty name has minus the version.
--   ends    each name after its kind, scored by its end. A pin that has gone is of the kind GONE until
--           nodes have had time to hear of that.
--   state   the number of pins of each kind; `floor`, the earliest version from which the feed is whole;
--           `skew`; and the progress of a restore.

local POLL, CHANGE, RESTORE = 0, 1, 2
local CHANGES, FROM_START, BEHIND, FULL, RESTORED = 0, 1, 2, 3, 4
local FIRST_PIN, BORN, GONE = 11, ' ', '\255'
local GONE_LIFE, LEAST_STEP, RESTORE_LEASE, MAX_PURGED = 600e6, 1e6, 2e6, 128

local pins, feed, ends, state = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local time, intent, expected_now = ARGV[1] + 0, ARGV[2] + 0, ARGV[3] + 0
local known, read, began = ARGV[4] + 0, ARGV[5] + 0, ARGV[6] + 0
local most, page_size, first_page, last_page = ARGV[7] + 0, ARGV[8] + 0, ARGV[9] == '1', ARGV[10] == '1'

-- A key of another type is not ours, and starts afresh.
---@param command string
---@param key string
---@return any
local function call(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if reply.err:find('WRONGTYPE') then redis.call('DEL', key) end
  return redis.call(command, key, ...)
end

---@param number number
---@return string
local function digits(number) return string.format('%d', number) end

---@param key string
---@param field string
---@return number
local function number_in(key, field) return tonumber(call('HGET', key, field)) or 0 end

if time == 0 then
  local clock = redis.call('TIME')
  time = clock[1] * 1e6 + clock[2]
end
local version = number_in(pins, '')
if version == 0 and known == 0 and intent == POLL then return { CHANGES, time, 0, 0, 0, {} } end

-- A node's expectation counts only if it has heard of every change, as a later one may have been made by
-- the clock as it now is. The version, which is the time of the last change, then serves in its place.
local skew = number_in(state, 'skew')
local step_back = math.max(known >= version and expected_now or 0, version) - (time + skew)
if step_back >= LEAST_STEP then
  skew = skew + step_back
  call('HSET', state, 'skew', digits(skew))
end
local now = time + skew

---@param outcome number
---@return table
local function answer(outcome) return { outcome, time, skew, version, 0, {} } end

---@param kind string
---@param change number
local function count(kind, change)
  if change ~= 0 and kind ~= GONE then call('HSET', state, kind, number_in(state, kind) + change) end
end

---@param name string
---@param value string|false as the hash has it, or false for a pin that has gone
---@param score number
local function index(name, value, score)
  local kind, until_time = GONE, now + GONE_LIFE
  if value then kind, until_time = value:sub(8, 8), struct.unpack('<I7', value) end
  count(kind, call('ZADD', ends, until_time == 0 and '+inf' or digits(until_time), kind .. name))
  call('ZADD', feed, digits(score), name)
end

---@param name string
---@param value string|false
---@param score number
local function write(name, value, score)
  local old = call('HGET', pins, name)
  local old_kind = old and old:sub(8, 8) or GONE
  count(old_kind, -call('ZREM', ends, old_kind .. name))
  if value then call('HSET', pins, name, value) else call('HDEL', pins, name) end
  index(name, value, score)
end

---@param at number where its name is in ARGV
---@return string|false
local function value_at(at)
  return ARGV[at + 2] ~= '' and struct.pack('<I7', ARGV[at + 1] + 0) .. ARGV[at + 2]
end

local function store_version()
  call('HSET', pins, '', digits(version))
  call('ZADD', feed, digits(-version), '')
end

local function clear_index()
  redis.call('DEL', feed, ends, state)
  if skew > 0 then call('HSET', state, 'skew', digits(skew)) end
end

-- Every node must then read from the start, so the pins' order in the feed does not matter.
local function build_index()
  clear_index()
  local fields = call('HGETALL', pins)
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    if name ~= '' and name ~= BORN and #value > 7 then index(name, value, i) end
  end
  version = version + 1
  call('HSET', state, 'floor', digits(version))
  store_version()
end

-- Nodes see for themselves that a pin has ended, so that is no change.
local function purge()
  for _, member in ipairs(call('ZRANGEBYSCORE', ends, '-inf', digits(now), 'LIMIT', 0, MAX_PURGED)) do
    local kind, name = member:sub(1, 1), member:sub(2)
    local value, score = call('HGET', pins, name), tonumber(call('ZSCORE', feed, name)) or 0
    count(kind, -call('ZREM', ends, member))
    if not value and kind == GONE then
      call('ZREM', feed, name)
      call('HSET', state, 'floor', digits(math.max(number_in(state, 'floor'), score)))
    elseif not value or value:sub(8, 8) == kind then
      write(name, false, score)
    end
  end
end

-- The board keeps no version until the last page, so that no node takes part of the pins for all of them.
-- Of the nodes that try at once, the one that knows the latest version wins.
---@return table
local function restore_all()
  local restoring = number_in(state, 'restoring')
  if restoring ~= known then
    local outranked = restoring > known and math.abs(now - number_in(state, 'restored_at')) < RESTORE_LEASE
    if outranked or not first_page then return answer(BEHIND) end
    redis.call('DEL', pins)
    clear_index()
  end
  local score = number_in(state, 'restored')
  for at = FIRST_PIN, #ARGV, 3 do
    score = score + 1
    write(ARGV[at], value_at(at), score)
  end
  call('HSET', state, 'restoring', digits(known), 'restored', score, 'restored_at', digits(now))
  if last_page then
    version = known
    call('HDEL', state, 'restoring', 'restored', 'restored_at')
    call('HSET', state, 'floor', digits(version))
    store_version()
  end
  return answer(RESTORED)
end

---@return table
local function restore_beside_newer()
  for at = FIRST_PIN, #ARGV, 3 do
    if not call('ZSCORE', feed, ARGV[at]) then
      version = version + 1
      write(ARGV[at], value_at(at), version)
    end
  end
  if last_page then call('HDEL', pins, BORN) end
  store_version()
  return answer(RESTORED)
end

---@return boolean
local function has_room()
  local added = {}
  for at = FIRST_PIN, #ARGV, 3 do
    local kind, old = ARGV[at + 2]:sub(1, 1), call('HGET', pins, ARGV[at])
    if kind ~= '' and not (old and old:sub(8, 8) == kind) then
      added[kind] = (added[kind] or 0) + 1
      if number_in(state, kind) + added[kind] > most then return false end
    end
  end
  return true
end

---@return table
local function next_page()
  local outcome, page = CHANGES, {}
  if math.max(read, began) < number_in(state, 'floor') then outcome, read = FROM_START, 0 end
  local changes = call('ZRANGEBYSCORE', feed, '(' .. digits(read), '+inf', 'WITHSCORES',
    'LIMIT', 0, page_size)
  for i = 1, #changes, 2 do page[i], page[i + 1] = changes[i], call('HGET', pins, changes[i]) or '' end
  local last = #changes == 2 * page_size and changes[#changes] + 0 or version
  return { outcome, time, skew, version, last, page }
end

if version < known then return intent == RESTORE and restore_all() or answer(BEHIND) end
if version == 0 then
  -- Building the index takes one version, and the first change is to have the time.
  version = now - 2
  call('HSET', pins, BORN, digits(now))
  build_index()
elseif tonumber(call('ZSCORE', feed, '')) ~= -version or not call('HGET', state, 'floor') then
  build_index()
end
if known > 0 and known < version and known < number_in(pins, BORN) then
  return intent == RESTORE and restore_beside_newer() or answer(BEHIND)
end

-- A node that has pages to read must get them even from a Redis that takes no writes.
if intent == CHANGE or read == version then purge() end
if intent == CHANGE then
  if not has_room() then return answer(FULL) end
  for at = FIRST_PIN, #ARGV, 3 do
    version = math.max(version + 1, now)
    write(ARGV[at], value_at(at), version)
  end
  store_version()
end
return read == version and { CHANGES, time, skew, version, version, {} } or next_page()
