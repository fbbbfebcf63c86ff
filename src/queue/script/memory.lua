-- What a queue does about Redis's maxmemory. headroom.hpp explains the probe.
--
-- Redis notes whether it is over maxmemory when a script starts. If it is, it refuses a command that may use
-- memory only until the script has made some other write.

---@param key table<string, string>
return function(key)
  -- What a job that ends frees in the sorted sets.
  local FREED_BY_AN_END = 100
  local NO_ROOM = 'Redis had no room for the cause'

  local memory = {}

  -- Whether Redis is over maxmemory. The script can write afterwards either way, so that a queue can drain.
  ---@return boolean
  function memory.exhausted()
    -- No taker has this name, so neither command changes anything.
    local reply = redis.pcall('ZADD', key.takers, 'XX', 0, '')
    if type(reply) ~= 'table' then return false end
    if not reply.err:find('OOM', 1, true) then redis.call('ZADD', key.takers, 'XX', 0, '') end
    redis.call('ZREM', key.takers, '')
    return true
  end

  -- Takes up about `bytes` until the next call. Neither replicas nor the append-only file get them.
  ---@param bytes number
  function memory.fill(bytes)
    if memory.exhausted() then return end
    -- Doubling is quicker than string.rep. With Redis's header, 63 KiB fills a block of 64.
    local block = string.rep('.', 63)
    for _ = 1, 10 do block = block .. block end
    redis.set_repl(redis.REPL_NONE)
    for _ = 1, math.ceil(bytes / 65536) do redis.call('RPUSH', key.probe, block) end
    redis.call('PEXPIRE', key.probe, 1000)
  end

  -- A result that takes no more memory than the job frees by moving to `state`. format.cpp has the encoding.
  ---@param result string
  ---@param job Job
  ---@param state string
  ---@return string
  function memory.shorten(result, job, state)
    if state ~= 'd' and state ~= 'x' then return '' end
    if #result <= FREED_BY_AN_END + (state == 'd' and job.size or 0) then return result end
    local first = result:byte(1)
    if first == 0 then return '\0\0\0\0' .. string.char(#NO_ROOM) .. NO_ROOM end
    return result:sub(1, first < 128 and 1 or 2) .. '\1\0\0\0'
  end

  return memory
end
