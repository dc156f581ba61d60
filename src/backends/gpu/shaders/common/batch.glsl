// Reads runtime/batch.h's encoding. `batch` and `records_at` must be declared first.

struct Sequence {
  uint first_row, rows, position, table, slot;
};

Sequence load_sequence(uint index) {
  uint at = records_at + 5 * index;
  return Sequence(batch[at], batch[at + 1], batch[at + 2], batch[at + 3], batch[at + 4]);
}
