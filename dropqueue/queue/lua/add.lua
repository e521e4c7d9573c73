-- LPUSH queue JOB..., once however often the call is repeated. Returns the batch that got the jobs.
-- ARGV: caller, chunk number, JSON of each job's columns and attachment by its position, then the jobs.

local receipt, chunk, count = PREFIX .. 'add:' .. ARGV[2], ARGV[3], #ARGV - 4
local last_chunk, last_batch = (call('GET', receipt) or '0'):match('(%d+) ?(%d*)')
if tonumber(last_chunk) >= tonumber(chunk) then return last_batch end

-- Reports follow the order of ids, and idle workers would number the first jobs in any order.
local details = cjson.decode(ARGV[4])
local numbered = call('EXISTS', QUEUE) == 0 and math.min(count, call('ZCARD', WORKERS)) or 0
if next(details) then numbered = count end

call('LPUSH', QUEUE, unpack(ARGV, 5))
local id = reserve_ids(numbered)
for i = 1, numbered do
  local record = new_record(id + i, ARGV[4 + i])
  for field, text in pairs(details[tostring(i)] or {}) do record[field] = text end
  keep_waiting(record)
end
call('SET', receipt, chunk .. ' ' .. batch, 'EX', 600)
return batch
