-- LPUSH queue JOB..., once however often the call is repeated.
-- ARGV: caller, chunk number, count, that many jobs, then optionally the columns of each.

local receipt, chunk, count = PREFIX .. 'add:' .. ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
if tonumber(call('GET', receipt) or 0) >= chunk then return end

-- Reports follow the order of ids, and idle workers would record the first jobs in any order.
local numbered = call('EXISTS', QUEUE) == 0 and math.min(count, call('ZCARD', WORKERS)) or 0
if #ARGV > 4 + count then numbered = count end

call('LPUSH', QUEUE, unpack(ARGV, 5, 4 + count))
if numbered > 0 then
  local id = reserve_ids(numbered)
  for i = 1, numbered do
    local record = new_record(id + i, ARGV[4 + i])
    record.columns = ARGV[4 + count + i]
    keep_waiting(record)
  end
end
call('SET', receipt, chunk, 'EX', 600)
