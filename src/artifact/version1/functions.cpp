#include "artifact/version1/migration.h"

namespace ingot::version1 {

// Both versions store functions alike.
void migrate_functions(tables::Reader& /*reader*/, const schema::Header& /*stored*/, Header& /*header*/) {}

}  // namespace ingot::version1
