#pragma once

namespace ingot {

// Differs between any two builds that might export differently. cmake/SourceHash.cmake writes its definition.
const char* exporter_hash();

}  // namespace ingot
