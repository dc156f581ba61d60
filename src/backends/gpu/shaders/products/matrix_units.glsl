// Square tiles on the matrix units, each held by one subgroup. SIZE and LOCKSTEP must be declared first.

// Halves travel in words of eight.
const uint TILE_WORDS = SIZE / 8;

#ifndef METAL  // which has the rest in msl/matrices.metal

#define Left coopmat<float16_t, gl_ScopeSubgroup, SIZE, SIZE, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, SIZE, SIZE, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, SIZE, SIZE, gl_MatrixUseAccumulator>
const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;

// Orders a subgroup's use of its own part of shared memory. A software driver's lanes are in LOCKSTEP anyway,
// and lavapipe loses work if subgroups pass different numbers of control barriers, whatever their scope.
void team_barrier() {
  if (LOCKSTEP) {
    memoryBarrier(gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
  } else {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
  }
}

#endif
