-- Adds exact figures to wrk's rounded report. No Lua runs while the load is being sent.
-- wrk_scripts.py puts served() before it.

-- latency(i) scans wrk's table from its start on each call, which takes seconds when latencies
-- are spread widely. So read the table in one pass, if it is laid out as in wrk 4.
local function each_latency(latency, visit)
  local ffi = require("ffi")
  local stats = ffi.cast("struct { uint64_t count, limit, min, max, data[1]; } **", latency)[0]
  if tonumber(stats.min) == latency.min and tonumber(stats.max) == latency.max then
    for us = latency.min, latency.max do
      if stats.data[us] > 0 then visit(us, tonumber(stats.data[us])) end
    end
  elseif latency.max > 0 then
    for i = 1, #latency do visit(latency(i)) end
  end
end

function done(summary, latency)
  local counts, buckets = {}, {}
  each_latency(latency, function(us, count)
    local bucket = us < 50 and us or math.floor(1.02 ^ math.floor(math.log(us, 1.02) + 0.5) + 0.5)
    if not counts[bucket] then buckets[#buckets + 1] = bucket end
    counts[bucket] = (counts[bucket] or 0) + count
  end)
  for i, bucket in ipairs(buckets) do
    buckets[i] = string.format("[%d,%d]", bucket, counts[bucket])
  end
  local e = summary.errors
  print(string.format(
    'rpslab: {"duration_us":%d,"requests":%d,"bytes":%d,"errors":{"connect":%d,"read":%d,' ..
    '"write":%d,"status":%d,"timeout":%d},"histogram":[%s],"served":%s}',
    summary.duration, summary.requests, summary.bytes,
    e.connect, e.read, e.write, e.status, e.timeout, table.concat(buckets, ","), served()))
end
