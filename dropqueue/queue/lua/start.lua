-- Marks attempts as Running.
-- ARGV: what the runner has to tell (a task's container, as JSON) or "", then tickets.

for i = 3, #ARGV do
  local record = active_record(ARGV[i])
  if record then
    change(record, 'Running')
    if ARGV[2] ~= '' then record.info = ARGV[2] end
    call('HSET', ACTIVE, ARGV[i], publish(record))
  end
end
