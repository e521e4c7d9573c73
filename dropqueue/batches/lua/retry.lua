-- Moves finished jobs of the live batch back to `queue`, and returns how many.
-- ARGV: batch, the revision that the positions were read at, the next revision,
-- then for each job its position in RESULTS and in `done`.

local revision = call('HGET', META, 'revision') or ''
if revision == ARGV[4] then return (#ARGV - 4) / 2 end
if revision ~= ARGV[3] or batch ~= ARGV[2] then return redis.error_reply('REFUSED another command changed the batch; try again') end
call('HSET', META, 'revision', ARGV[4])
call('DEL', PREFIX .. 'pace')

-- Marking entries and removing them together takes one pass over each list, not one a job.
local mark, moved = '\0retried ' .. ARGV[4], 0
for i = 5, #ARGV, 2 do
  local record = result_record(call('LINDEX', RESULTS, ARGV[i]))
  call('LSET', RESULTS, ARGV[i], mark)
  if call('LINDEX', DONE, ARGV[i + 1]) == record.job then call('LSET', DONE, ARGV[i + 1], mark) end
  if record.state == 'Failed' then call('DECR', batch_key(batch, 'failed')) end
  open_next_attempt(record)
  record.kind, record.error, record.errors, record.losses = nil, nil, nil, nil
  keep_waiting(record)
  call('LPUSH', QUEUE, record.job)
  moved = moved + 1
end
call('LREM', RESULTS, moved, mark)
call('LREM', DONE, moved, mark)
return moved
