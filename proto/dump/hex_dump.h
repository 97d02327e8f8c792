// Reads the buffers that the hex dumps in a text spell.
#pragma once

#include "proto/dump/byte_window.h"
#include "proto/dump/dump_reader.h"

namespace accelstat {

// Each dump in the text has its own byte order and, unless `form` says, its own form.
absl::Status VisitHexDumps(ByteWindow& text, DumpForm form, const DumpVisitor& visit);

}  // namespace accelstat
