#include "artifact/version1/migration.h"

namespace ingot::version1 {

void migrate(tables::Reader& reader, const schema::Header& stored, Header& header) {
  migrate_functions(reader, stored, header);
  migrate_call(reader, stored, header);
}

}  // namespace ingot::version1
