-- LREM run JOB and RPUSH done JOB with its result, or a wait in `run` for a retry.
-- Returns how many results were accepted.
-- ARGV: worker, then for each job: ticket, kind, answer, error, milliseconds to a retry, and what to keep for
-- the retry. The last three may be "".

allow_when_full() -- these results are few, and cost work to make
local crowded = call('LLEN', RUN) > 5000
local tickets, jobs, results = {}, {}, {}
for i = 3, #ARGV, 6 do
  local ticket, kind, answer, failure, retry_in, keep = unpack(ARGV, i, i + 5)
  local record = active_record(ticket)
  if record then
    append(tickets, ticket)
    record.error = failure ~= '' and failure or nil
    if retry_in ~= '' then
      record.errors = (record.errors or 0) + 1
      if keep ~= '' then record.kept = keep end
      call('ZADD', DELAYED, NOW + retry_in, park(record))
    elseif leave_run(record.job, crowded) then
      record.kind = kind
      append(jobs, record.job)
      append(results, conclude(record, record.error and 'Failed' or 'Completed', answer))
    end
  end
end
call_with('HDEL', ACTIVE, tickets)
call_with('SREM', owned_key(ARGV[2]), tickets)
call_with('RPUSH', DONE, jobs)
call_with('RPUSH', RESULTS, results)
return #tickets
