"""The Lua that tells wrk what to send. Headers and bodies go here, so no command line has them."""

import random
from collections.abc import Collection
from importlib.resources import files

from rpslab.model.traffic import Traffic

# TechEmpower's three request headers.
HEADERS = {
    "Host": "localhost",
    "Accept": "application/json,text/html;q=0.9,application/xhtml+xml;q=0.9,"
    "application/xml;q=0.8,*/*;q=0.7",
    "Connection": "keep-alive",
}
DIVIDER = "--- rpslab ---"
ONE_REPLY_STATUS = 42
PRINT_ONE_REPLY = f"""
function response(status, headers, body)
  local size = #"HTTP/1.1 200 OK" + 4 + #body
  local lower = {{}}
  for name, value in pairs(headers) do
    size, lower[name:lower()] = size + #name + #value + 4, value
  end
  io.stderr:write("{DIVIDER}", status, "\\n", size, "\\n", lower.location or "", "\\n")
  io.stderr:write(lower["content-encoding"] or "", "\\n", body)
  os.exit({ONE_REPLY_STATUS})
end
"""
_MIX_LENGTH = 2000


def _lua(text: str) -> str:
    return '"' + "".join(f"\\{byte:03d}" for byte in text.encode()) + '"'


def request_script(load: Traffic) -> str:
    lines = [f"wrk.method = {_lua(load.method)}"]
    ours = {name.lower(): name for name in HEADERS}
    for name, value in load.headers.items():
        lines.append(f"wrk.headers[{_lua(ours.get(name.lower(), name))}] = {_lua(value)}")
    if not load.keep_alive:
        lines.append('wrk.headers["Connection"] = "close"')
    if load.scheme == "https":
        lines.append('require("ffi").cdef("void watch_tls_name(const char *);")')
        naming = f'require("ffi").C.watch_tls_name({_lua(load.tls_name)})'
        lines.append(f"pcall(function() {naming} end)")
    if load.mix:
        lines += _mix(load)
    elif load.body:
        lines.append(f"wrk.body = {_lua(load.body)}")
    if not load.mix and (load.pipeline > 1 or load.client_burn):
        lines += [
            f"function init() batch = wrk.format():rep({load.pipeline}) end",
            f"function request() for i = 1, {load.client_burn} do x = math.sin(i) end",
            "return batch end",
        ]
    return "\n".join(lines) + "\n"


def body_for(load: Traffic, method: str) -> str:
    """In a mix, only the methods that take one get the run's body."""
    return load.body if method in ("POST", "PUT", "PATCH") else ""


def _mix(load: Traffic) -> list[str]:
    """A shuffled cycle with each request in proportion, the same in every trial."""
    total = sum(weight for weight, _, _ in load.mix)
    counts = [max(round(_MIX_LENGTH * weight / total), 1) for weight, _, _ in load.mix]
    cycle = [number for number, count in enumerate(counts, 1) for _ in range(count)]
    random.Random(0).shuffle(cycle)
    kinds = ", ".join(
        f"wrk.format({_lua(method)}, {_lua(path)}, nil, "
        + ("nil)" if method in ("GET", "DELETE") else f"{_lua(body_for(load, method))})")
        for _, method, path in load.mix
    )
    return [
        f"local cycle, at, kinds = {{{','.join(map(str, cycle))}}}, 0",
        f"function init() kinds = {{{kinds}}} end",
        "function request() local batch = ''",
        f"for _ = 1, {load.pipeline} do at = at % #cycle + 1 batch = batch .. kinds[cycle[at]] end",
        "return batch end",
    ]


def watched_script(load: Traffic, statuses: Collection[int], text: str) -> str:
    """The script of a warm-up or a trial. watch.c holds each reply to these statuses and text."""
    listed = ", ".join(map(str, [*sorted(statuses), 0]))
    tls = "true" if load.scheme == "https" else "false"
    watch = f"""
local ffi = require("ffi")
ffi.cdef[[
  void watch_begin(int, int, bool, const int *, const char *, size_t);
  const char *watch_end(void);
]]
local text, statuses = {_lua(text)}, ffi.new("int[{len(statuses) + 1}]", {{{listed}}})
local watching = pcall(function()
  ffi.C.watch_begin({2 * load.connections + 256}, {load.pipeline}, {tls}, statuses, text, #text)
end)
local function served() return watching and ffi.string(ffi.C.watch_end()) or "{{}}" end
"""
    return request_script(load) + watch + files(__package__).joinpath("report.lua").read_text()
