-- Sends claimed jobs to the back of `queue`, at no charge.
-- ARGV: tickets.

for i = 2, #ARGV do
  local record = active_record(ARGV[i])
  if record then put_back(ARGV[i], record, 'LPUSH', false) end
end
