-- LREM run JOB and RPUSH done JOB with its result, or a wait in `run` for a retry.
-- Returns how many results were accepted.
-- ARGV: worker, then for each job: ticket, kind, answer, error or "", milliseconds to a retry or "".

local tickets, jobs, results = {}, {}, {}
for i = 3, #ARGV, 5 do
  local ticket, kind, answer, failure, retry_in = unpack(ARGV, i, i + 4)
  local record = active_record(ticket)
  if record then
    tickets[#tickets + 1] = ticket
    record.error = failure ~= '' and failure or nil
    if retry_in ~= '' then
      record.errors = (record.errors or 0) + 1
      call('ZADD', DELAYED, NOW + retry_in, park(record))
    elseif leave_run(record.job) then
      record.kind = kind
      jobs[#jobs + 1] = record.job
      results[#results + 1] = conclude(record, record.error and 'Failed' or 'Completed', answer)
    end
  end
end
call_with('HDEL', ACTIVE, tickets)
call_with('SREM', owned_key(ARGV[2]), tickets)
call_with('RPUSH', DONE, jobs)
call_with('RPUSH', RESULTS, results)
return #tickets
