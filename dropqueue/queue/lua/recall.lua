-- Repeats a claim's reply for jobs whose first reply never arrived.
-- ARGV: tickets.

local reply = {}
for i = 2, #ARGV do
  local record = active_record(ARGV[i])
  if record then describe(reply, ARGV[i], record) end
end
return reply
