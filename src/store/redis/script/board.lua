-- One exchange with the board that store/board.hpp describes. redis_board.cpp makes the arguments.
--
-- KEYS are the records (a hash), the feed (their topics, scored by version), each note's hash of nodes, and
-- each roll. A record is stored after its version and a note after its expiry, in 7 bytes.

local MAX_CHANGES = 512
local pack, unpack_bytes, format = struct.pack, struct.unpack, string.format
local records, feed = KEYS[1], KEYS[2]

local at = 0
---@return string
local function text()
  at = at + 1
  return ARGV[at]
end
---@return number
local function number() return text() + 0 end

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

---@param value string|false
---@return number
local function stamp_of(value) return value and #value > 7 and unpack_bytes('<I7', value) or 0 end

local now = number()
if now == 0 then
  local time = redis.call('TIME')
  now = time[1] * 1e6 + time[2]
end
local node, cursor, record_life, roll_life = text(), number(), number(), number()
local posted, noted = number(), number()

local head = tonumber(call('ZRANGE', feed, -1, -1, 'WITHSCORES')[2]) or 0
local lost_state = head < cursor
if lost_state then cursor = 0 end

local topics, forgotten = {}, now - record_life * 1000
for i = 1, posted do
  local topic, expected, record = text(), number(), text()
  topics[i] = topic
  if record ~= '' and stamp_of(call('HGET', records, topic)) <= math.max(expected, forgotten) then
    head = math.max(head + 1, now)
    call('HSET', records, topic, pack('<I7', head) .. record)
    call('ZADD', feed, format('%d', head), topic)
  end
end
if posted > 0 then
  local stale = call('ZRANGEBYSCORE', feed, '-inf', format('%d', forgotten), 'LIMIT', 0, 2 * posted)
  if #stale > 0 then
    call('ZREM', feed, unpack(stale))
    call('HDEL', records, unpack(stale))
  end
  call('PEXPIRE', records, format('%d', record_life))
  call('PEXPIRE', feed, format('%d', record_life))
end

if cursor < head then
  local after = format('(%d', cursor)
  local changes = call('ZRANGEBYSCORE', feed, after, '+inf', 'WITHSCORES', 'LIMIT', 0, MAX_CHANGES)
  for i = 1, #changes, 2 do topics[#topics + 1], cursor = changes[i], changes[i + 1] + 0 end
end
local current = #topics > 0 and call('HMGET', records, unpack(topics)) or {}

local notes = {}
for i = 1, noted do
  local key, note, keep, read_others = KEYS[2 + i], text(), number(), text() == '1'
  local others, joined = {}, false
  if note ~= '' then
    joined = call('HSET', key, node, pack('<I7', now + keep * 1000) .. note) == 1
    call('PEXPIRE', key, format('%d', keep))
  end
  -- Clearing out whenever a node joins keeps nodes that come and go from piling up.
  if read_others or joined then
    local fields = call('HGETALL', key)
    for field = 1, #fields, 2 do
      if stamp_of(fields[field + 1]) <= now then
        call('HDEL', key, fields[field])
      elseif read_others and fields[field] ~= node then
        others[#others + 1] = fields[field + 1]:sub(8)
      end
    end
  end
  notes[i] = others
end

local rolls = {}
for i = 3 + noted, #KEYS do
  call('ZADD', KEYS[i], format('%d', now), node)
  call('ZREMRANGEBYSCORE', KEYS[i], '-inf', format('%d', now - roll_life * 1000))
  -- Answers from before the clock stepped back would keep a node that has stopped on the roll.
  call('ZREMRANGEBYSCORE', KEYS[i], format('%d', now + roll_life * 1000), '+inf')
  call('PEXPIRE', KEYS[i], format('%d', roll_life))
  rolls[#rolls + 1] = call('ZCARD', KEYS[i])
end

return { now, cursor, cursor < head and 1 or 0, lost_state and 1 or 0, topics, current, notes, rolls }
