-- Repeats a claim's reply for jobs whose first reply never arrived.
-- ARGV: tickets.

local tickets, records = {}, {}
for i = 2, #ARGV do
  local record = active_record(ARGV[i])
  if record then
    append(tickets, ARGV[i])
    append(records, record)
  end
end
return hand_over(tickets, records)
