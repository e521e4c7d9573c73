-- Every script starts with this file. FORMAT and TRANSITIONS come from Python.
--
-- The lists say how many jobs exist and where. They hold the raw job strings:
--   queue              waiting; added on the left, taken from the right
--   run                claimed, or waiting for a retry
--   done               finished, oldest first
--
-- All other keys only describe those jobs, and start with PREFIX:
--   meta               hash: format, batch (the live one), last_id, revision (changes when finished jobs move),
--                      token, reset_by and reset_to (of the last reset), fleet (tasks' container label)
--   active             hash: ticket -> record, for the jobs in `run`
--   owned:WORKER       set of the tickets that a worker holds
--   delayed            sorted set of tickets in `active` that wait for a retry, by due time
--   suspects           list of tickets in `active` that must each run alone
--   strays             hash: job in `run` with no record -> when it was first seen
--   workers, slots     sorted set of names by last heartbeat; hash of their concurrency
--   pace               list of recent samples of the length of `done`
--   add:CALLER         how many chunks of one `add` have arrived
--   batches            sorted set of archived batch numbers, by when they were archived
--   N:waiting          sorted set of "DIGEST ID RECORD", for jobs in batch N's `queue` that have a record
--   N:results          list of "RECORD\nANSWER", in the order of batch N's `done`
--   N:failed           how many of those failed
--   N:queue, N:done    the lists of an archived batch
--   specs, latest      tasks only: hashes from UUID to spec, and to newest record
--   stops              tasks only: hash from UUID to the state that it was asked to stop in
--
-- A record is JSON. A ticket names one attempt, and is the fence: once a job has moved on, its old
-- ticket is not in `active`, so a late or repeated call does nothing.

local call = redis.call
local QUEUE, RUN, DONE = KEYS[1], KEYS[2], KEYS[3]
local PREFIX = ARGV[1]
local META, ACTIVE, WORKERS = PREFIX .. 'meta', PREFIX .. 'active', PREFIX .. 'workers'
local DELAYED, SUSPECTS, STOPS = PREFIX .. 'delayed', PREFIX .. 'suspects', PREFIX .. 'stops'
local TASKS = QUEUE ~= 'queue'
local LOSSES_TO_SUSPECT = 2

local format, batch = unpack(call('HMGET', META, 'format', 'batch'))
if not format then
  batch = '1'
  call('HSET', META, 'format', FORMAT, 'batch', batch)
elseif format ~= FORMAT then
  return redis.error_reply('FORMAT ' .. format)
end

local clock = call('TIME')
local NOW = clock[1] * 1000 + math.floor(clock[2] / 1000)
local STAMP = string.format('%.0f', NOW)

local function batch_key(number, name) return PREFIX .. number .. ':' .. name end
local WAITING, RESULTS = batch_key(batch, 'waiting'), batch_key(batch, 'results')

local function lists_of(number)
  if number == batch then return QUEUE, DONE end
  return batch_key(number, 'queue'), batch_key(number, 'done')
end

local function owned_key(worker) return PREFIX .. 'owned:' .. worker end

-- One command for many values; unpack() fails at 8,000.
local function call_with(command, key, values)
  for first = 1, #values, 2000 do
    call(command, key, unpack(values, first, math.min(first + 1999, #values)))
  end
end

-- Records ----------------------------------------------------------------------------------------

local function digest(job) return redis.sha1hex(job):sub(1, 16) end

-- Returns the id before the first of `count` new ones.
local function reserve_ids(count) return call('HINCRBY', META, 'last_id', count) - count end

local function new_record(id, job) return {id = id, job = job, attempt = 1, state = 'Pending'} end

-- The time keeps tickets unique even if a power cut makes Redis forget ids that it gave out.
local function ticket_for(record)
  return string.format('%s:%d:%d:%s', digest(record.job), record.id, record.attempt, STAMP)
end

local function change(record, state)
  if not TRANSITIONS[record.state][state] then
    error('illegal change of state from ' .. record.state .. ' to ' .. state)
  end
  record.state = state
end

local function open_next_attempt(record)
  record.attempt, record.state = record.attempt + 1, 'Pending'
  record.worker, record.started, record.finished, record.info = nil, nil, nil, nil
end

-- Encodes a record that is about to be stored. Tasks are also looked up by UUID.
local function publish(record)
  local text = cjson.encode(record)
  if TASKS then call('HSET', PREFIX .. 'latest', record.job, text) end
  return text
end

local function active_record(ticket)
  local text = call('HGET', ACTIVE, ticket)
  return text and cjson.decode(text)
end

local function result_record(result) return cjson.decode(result:match('^[^\n]*')) end

-- Equal strings are interchangeable, so whichever copy is claimed next takes the oldest record.
local function keep_waiting(record)
  call('ZADD', WAITING, 0, string.format('%s %015d ', digest(record.job), record.id) .. publish(record))
end

-- Returns the record as JSON, and the member that held it.
local function take_waiting(key, job)
  local start = digest(job)
  local member = call('ZRANGEBYLEX', key, '[' .. start, '(' .. start .. '!', 'LIMIT', 0, 1)[1]
  if not member then return nil end
  call('ZREM', key, member)
  return member:sub(34), member
end

-- Appends a job in the form in which workers are given it.
local function describe(reply, ticket, record)
  local size = #reply
  reply[size + 1], reply[size + 2] = ticket, record.job
  reply[size + 3] = record.errors or 0
  reply[size + 4] = (record.losses or 0) >= LOSSES_TO_SUSPECT and 1 or 0
end

-- Moves out of `run`. Each pushes only if it removed something. -----------------------------------

-- Searches from the right, where the oldest jobs are.
local function leave_run(job) return call('LREM', RUN, -1, job) == 1 end

-- Ends a job for good, and returns its entry for RESULTS.
local function conclude(record, state, answer)
  change(record, state)
  record.finished = NOW
  if state == 'Failed' then call('INCR', batch_key(batch, 'failed')) end
  if TASKS then
    call('HDEL', STOPS, record.job)
    if answer ~= 'null' then record.info = answer end
  end
  return publish(record) .. '\n' .. answer
end

local function move_to_done(record, state)
  if leave_run(record.job) then
    call('RPUSH', DONE, record.job)
    call('RPUSH', RESULTS, conclude(record, state, 'null'))
  end
end

-- Keeps a job in `run` with no owner, and returns its new ticket.
local function park(record)
  open_next_attempt(record)
  local ticket = ticket_for(record)
  call('HSET', ACTIVE, ticket, publish(record))
  return ticket
end

-- Takes an unfinished job from its worker. `push` is RPUSH for the front of `queue`, LPUSH for the back.
local function put_back(ticket, record, push, lost)
  call('HDEL', ACTIVE, ticket)
  call('SREM', owned_key(record.worker), ticket)
  -- A container cannot crash its worker, so a task is never blamed for a loss.
  if lost and not TASKS then record.losses = (record.losses or 0) + 1 end
  local losses = record.losses or 0
  local stop_as = TASKS and call('HGET', STOPS, record.job)
  if stop_as then
    move_to_done(record, stop_as)
  elseif losses > LOSSES_TO_SUSPECT then
    record.error = 'its worker died ' .. losses .. ' times, the last time with no other job running'
    record.losses = losses - 1 -- the count is of the tries before the last
    move_to_done(record, 'Failed')
  elseif losses == LOSSES_TO_SUSPECT then
    call('LPUSH', SUSPECTS, park(record))
  elseif leave_run(record.job) then
    open_next_attempt(record)
    keep_waiting(record)
    call(push, QUEUE, record.job)
  end
end

-- Puts a worker's jobs at the front of `queue`, oldest first, and forgets the worker.
local function dismiss(worker, lost)
  local held = {}
  for _, ticket in ipairs(call('SMEMBERS', owned_key(worker))) do
    held[#held + 1] = {ticket, active_record(ticket)}
  end
  table.sort(held, function(a, b) return a[2].id > b[2].id end)
  for _, pair in ipairs(held) do put_back(pair[1], pair[2], 'RPUSH', lost) end
  call('ZREM', WORKERS, worker)
  call('HDEL', PREFIX .. 'slots', worker)
  return #held
end

-- The entries of `run` that have no record: a Bash worker's job, or a pop that is yet to be claimed.
local function unrecorded()
  local found = {}
  if call('LLEN', RUN) == call('HLEN', ACTIVE) then return found end
  local records = {}
  for _, ticket in ipairs(call('HKEYS', ACTIVE)) do
    local key = ticket:sub(1, 16)
    records[key] = (records[key] or 0) + 1
  end
  for _, job in ipairs(call('LRANGE', RUN, 0, -1)) do
    local key = digest(job)
    if (records[key] or 0) > 0 then records[key] = records[key] - 1 else found[#found + 1] = job end
  end
  return found
end
