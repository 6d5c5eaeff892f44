-- Load it with: wireshark -X lua_script:THIS_FILE CAPTURE
-- A packet is two msgpack arrays: what the channel did, then the message, [code, fields...].

local protocol = Proto("iabsim", "iabsim control channel")
local registered = {}

local function register(field)
  registered[#registered + 1] = field
  return field
end

local common = {
  id = register(ProtoField.int64("iabsim.id", "Transmission")),
  superframe = register(ProtoField.int64("iabsim.superframe", "Superframe")),
  sent_ns = register(ProtoField.int64("iabsim.sent_ns", "Sent (ns)")),
  received_ns = register(ProtoField.int64("iabsim.received_ns", "Received (ns)")),
  bytes = register(ProtoField.int64("iabsim.bytes", "Bytes on air, with the header")),
  attempt = register(ProtoField.int64("iabsim.attempt", "Attempt")),
  src = register(ProtoField.string("iabsim.src", "Sender")),
  dst = register(ProtoField.string("iabsim.dst", "Receiver")),
  outcome = register(ProtoField.string("iabsim.outcome", "Outcome")),
  reason = register(ProtoField.string("iabsim.reason", "Reason")),
  missed = register(ProtoField.string("iabsim.missed", "Missed by")),
  kind = register(ProtoField.string("iabsim.kind", "Kind")),
  undeclared = register(ProtoField.bytes("iabsim.undeclared", "Not of the declared type")),
}

local FIELD_MAKERS = {
  float = ProtoField.float, bool = ProtoField.bool, str = ProtoField.string, bytes = ProtoField.bytes,
}
for _, message in ipairs(MESSAGES) do
  for _, field in ipairs(message.fields) do
    local title = field.name ~= "" and field.name or field.filter
    field.label_of = {}
    for _, label in ipairs(field.labels) do field.label_of[label[1]] = label[2] end
    if field.type == "int" then
      local labels = #field.labels > 0 and field.label_of or nil
      field.proto = register(ProtoField.int64(field.filter, title, base.DEC, labels))
    else
      field.proto = register(FIELD_MAKERS[field.type](field.filter, title))
    end
  end
end
protocol.fields = registered

local troubled = ProtoExpert.new(
  "iabsim.troubled", "Lost, collided, late or missed", expert.group.SEQUENCE, expert.severity.WARN)
local foreign = ProtoExpert.new(
  "iabsim.foreign", "Written from another trace: load the dissector exported with this capture",
  expert.group.UNDECODED, expert.severity.ERROR)
local cut = ProtoExpert.new(
  "iabsim.cut", "Cut short in this capture; the trace has the whole message",
  expert.group.UNDECODED, expert.severity.NOTE)
protocol.experts = {troubled, foreign, cut}

-- By msgpack tag: the type, and the bytes of the number or length that follows.
local TAGS = {
  [0xc4] = {"bytes", 1}, [0xc5] = {"bytes", 2}, [0xc6] = {"bytes", 4},
  [0xca] = {"float", 4}, [0xcb] = {"float", 8},
  [0xcc] = {"uint", 1}, [0xcd] = {"uint", 2}, [0xce] = {"uint", 4}, [0xcf] = {"uint", 8},
  [0xd0] = {"int", 1}, [0xd1] = {"int", 2}, [0xd2] = {"int", 4}, [0xd3] = {"int", 8},
  [0xd9] = {"str", 1}, [0xda] = {"str", 2}, [0xdb] = {"str", 4},
  [0xdc] = {"list", 2}, [0xdd] = {"list", 4}, [0xde] = {"map", 2}, [0xdf] = {"map", 4},
}

-- The type, the number or length, and the offset after them.
local function read_head(buffer, offset)
  local tag, after = buffer(offset, 1):uint(), offset + 1
  if tag < 0x80 then return "int", tag, after end
  if tag < 0x90 then return "map", tag - 0x80, after end
  if tag < 0xa0 then return "list", tag - 0x90, after end
  if tag < 0xc0 then return "str", tag - 0xa0, after end
  if tag >= 0xe0 then return "int", tag - 0x100, after end
  if tag == 0xc0 then return "nil", nil, after end
  if tag == 0xc2 or tag == 0xc3 then return "bool", tag == 0xc3, after end
  local kind, size = TAGS[tag][1], TAGS[tag][2]
  local range = buffer(after, size)
  after = after + size
  if kind == "float" then return kind, range:float(), after end
  if size == 8 then
    local overflows = kind == "uint" and range:range(0, 1):uint() >= 0x80
    return overflows and "uint" or "int", range:int64(), after
  end
  if kind == "int" then return kind, range:int(), after end
  return kind == "uint" and "int" or kind, range:uint(), after
end

-- One value as {type, value, range}, and the offset after it.
local function read(buffer, offset)
  local kind, value, after = read_head(buffer, offset)
  if kind == "str" then
    value, after = value > 0 and buffer:raw(after, value) or "", after + value
  elseif kind == "bytes" then
    value, after = buffer(value > 0 and after or offset, value), after + value
  elseif kind == "list" or kind == "map" then
    local items = {}
    for index = 1, kind == "map" and 2 * value or value do
      items[index], after = read(buffer, after)
    end
    value = items
  end
  return {type = kind, value = value, range = buffer(offset, after - offset)}, after
end

-- The message's code and fields, as far as the capture holds them whole.
local function read_message(buffer, offset)
  local is_cut = buffer:len() < buffer:reported_len()
  local _, count, after = read_head(buffer, offset)
  local items = {}
  for index = 1, count do
    local is_whole, item, next_offset = pcall(read, buffer, after)
    if not is_whole then
      if is_cut then break end
      error(item)
    end
    items[index], after = item, next_offset
  end
  return items, is_cut
end

local function wide(integer)
  return type(integer) == "number" and Int64(integer) or integer
end

-- Adds one value to the tree, and returns it as text for the Info column.
local function add_value(tree, field, item)
  if field.type == "float" and item.type == "int" then
    local value = tonumber(tostring(item.value))
    if field.scale then value = field.scale[1] + value * field.scale[3] end
    item = {type = "float", value = value, range = item.range}
  end
  if item.type ~= field.type then
    tree:add(common.undeclared, item.range):prepend_text(field.name .. ": ")
    return "?"
  elseif item.type == "bytes" then
    tree:add(field.proto, item.value)
    return item.value:len() .. " bytes"
  end
  tree:add(field.proto, item.range, item.type == "int" and wide(item.value) or item.value)
  if item.type == "float" then return string.format("%.4g", item.value) end
  if item.type == "str" then return (item.value:gsub("[^ -~]", ".")) end
  return field.label_of[item.value] or tostring(item.value)
end

local function add_field(tree, field, item)
  if not (field.list and item.type == "list") then return add_value(tree, field, item) end
  local branch = tree:add(item.range, field.name .. ": list of " .. #item.value)
  local texts = {}
  for index, element in ipairs(item.value) do texts[index] = add_value(branch, field, element) end
  return "[" .. table.concat(texts, ", ") .. "]"
end

local function node_name(item)
  return NODES[item.value + 1] or EVERYONE
end

function protocol.dissector(buffer, packet, root)
  local tree = root:add(protocol, buffer())
  packet.cols.protocol = "IABSIM"
  local envelope, offset = read(buffer, 0)
  local parts = envelope.value
  if parts[1].value ~= CHECKSUM then
    packet.cols.info = "Wrong dissector for this capture"
    tree:add_proto_expert_info(foreign)
    return
  end
  for index, name in ipairs({"id", "superframe", "sent_ns", "received_ns", "bytes", "attempt"}) do
    local part = parts[index + 1]
    if part.value then tree:add(common[name], part.range, wide(part.value)) end
  end
  local attempt, src, dst, fate, missed = parts[7].value, parts[8], parts[9], parts[10], parts[11]
  local outcome, reason = FATES[fate.value + 1][1], FATES[fate.value + 1][2]
  packet.cols.src, packet.cols.dst = node_name(src), node_name(dst)
  tree:add(common.src, src.range, node_name(src))
  tree:add(common.dst, dst.range, node_name(dst))
  tree:add(common.outcome, fate.range, outcome)
  if reason then tree:add(common.reason, fate.range, reason) end
  for _, node in ipairs(missed.value) do tree:add(common.missed, node.range, node_name(node)) end
  if outcome ~= "delivered" or #missed.value > 0 then tree:add_proto_expert_info(troubled) end

  local items, is_cut = read_message(buffer, offset)
  local message = MESSAGES[items[1].value + 1]
  local branch = tree:add(common.kind, buffer(offset), message.kind)
  branch:append_text(" (" .. message.meaning .. ")")
  local words = {message.kind}
  for index, field in ipairs(message.fields) do
    local item = items[index + 1]
    if item then words[#words + 1] = field.name .. "=" .. add_field(branch, field, item) end
  end
  if is_cut then
    branch:add_proto_expert_info(cut)
    -- Before the fields, since Wireshark drops the end of a long Info column.
    table.insert(words, 2, "(cut to " .. buffer:len() .. " of " .. buffer:reported_len() .. " bytes)")
  end
  if attempt > 0 then words[#words + 1] = "(retry " .. attempt .. ")" end
  if reason then words[#words + 1] = "(" .. outcome .. ": " .. reason .. ")" end
  if #missed.value > 0 then words[#words + 1] = "(missed by " .. #missed.value .. ")" end
  packet.cols.info = table.concat(words, " ")
end

DissectorTable.get("wtap_encap"):add((wtap_encaps or wtap).USER0, protocol)
