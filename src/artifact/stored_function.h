#pragma once

#include "artifact/tables.h"
#include "function_generated.h"
#include "ir/function.h"

namespace ingot::tables {

flatbuffers::Offset<schema::Function> encode_function(Builder& builder, const Function& function);
Function decode_function(Reader& reader, const schema::Function& stored);

}  // namespace ingot::tables
