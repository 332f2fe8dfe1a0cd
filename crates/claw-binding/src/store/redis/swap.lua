-- Replaces a record if it is still as the caller read it. An absent record is the empty string.
-- KEYS: the record, then for a slot the indexes of open and of held slots.
-- ARGV: old, new, milliseconds to live, then for a slot its member, kind, due time, now, and the most held slots.
local record, open, held = KEYS[1], KEYS[2], KEYS[3]
local old, new, ttl, member, kind, due, now, most_held = unpack(ARGV)

local current = redis.call('GET', record) or ''
if current ~= old then
  return {'stale', current}
end

if kind == 'held' then
  redis.call('ZREMRANGEBYSCORE', held, '-inf', now)
  if not redis.call('ZSCORE', held, member) and redis.call('ZCARD', held) >= tonumber(most_held) then
    return {'full', ''}
  end
end

if new == '' then
  redis.call('DEL', record)
else
  redis.call('SET', record, new, 'PX', ttl)
end

if member then
  for name, index in pairs({open = open, held = held}) do
    if name == kind then
      redis.call('ZADD', index, due, member)
      if redis.call('PTTL', index) < tonumber(ttl) then
        redis.call('PEXPIRE', index, ttl)
      end
    else
      redis.call('ZREM', index, member)
    end
  end
end
return {'swapped', ''}
