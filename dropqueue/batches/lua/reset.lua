-- Empties the three lists by renaming them into an archived batch, and returns its number.
-- Does nothing where the lists are empty, or the token shows a restart amid unfinished work.
-- ARGV: the id of this call, the monitor's token or "".

local caller, token = ARGV[2], ARGV[3]
local last_caller, last_archived, last_token = unpack(call('HMGET', META, 'reset_by', 'reset_to', 'token'))
if caller == last_caller then return last_archived end
if token ~= '' then call('HSET', META, 'token', token) end

local unfinished = call('LLEN', QUEUE) + call('LLEN', RUN)
if unfinished > 0 and token == last_token then return nil end
if unfinished + call('EXISTS', DONE, RESULTS) == 0 then return nil end

-- Running jobs become waiting ones. Their workers learn of it from the next heartbeat.
for _, text in ipairs(call('HVALS', ACTIVE)) do
  local record = cjson.decode(text)
  if record.worker then call('DEL', owned_key(record.worker)) end
  open_next_attempt(record)
  record.losses = nil
  keep_waiting(record)
end
while call('LMOVE', RUN, QUEUE, 'LEFT', 'RIGHT') do end
call('DEL', ACTIVE, DELAYED, SUSPECTS, PREFIX .. 'strays', PREFIX .. 'pace')

if call('EXISTS', QUEUE) == 1 then call('RENAME', QUEUE, batch_key(batch, 'queue')) end
if call('EXISTS', DONE) == 1 then call('RENAME', DONE, batch_key(batch, 'done')) end
call('ZADD', PREFIX .. 'batches', NOW, batch)
call('HSET', META, 'batch', batch + 1, 'reset_by', caller, 'reset_to', batch)
return batch
