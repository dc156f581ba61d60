// Brings the header of a version 1 file up to date. Nothing outside this folder knows that version.
#pragma once

#include "artifact/header.h"
#include "artifact/tables.h"
#include "schema_generated.h"

namespace ingot::version1 {

// `header` holds what today's reader made of `stored`, which is not yet verified.
void migrate(tables::Reader& reader, const schema::Header& stored, Header& header);

// Its first step, and its last.
void migrate_functions(tables::Reader& reader, const schema::Header& stored, Header& header);
// It verifies the module, and so comes last.
void migrate_call(tables::Reader& reader, const schema::Header& stored, Header& header);

}  // namespace ingot::version1
