// Sums and maxima over a team or a work group. Every invocation of the work group must call them together.

#ifdef SUBGROUPS

shared float team_results[TEAMS];

float team_sum(float value) { return subgroupAdd(value); }

float group_reduce(float value, bool maximum) {
  value = maximum ? subgroupMax(value) : subgroupAdd(value);
  barrier();
  if (lane == 0) team_results[team] = value;
  barrier();
  value = team_results[0];
  [[unroll]] for (uint i = 1; i < TEAMS; ++i) value = maximum ? max(value, team_results[i]) : value + team_results[i];
  return value;
}

#else

shared float thread_results[THREADS];

// Over runs of `span` invocations, a power of two.
float tree_reduce(float value, uint span, bool maximum) {
  barrier();
  thread_results[thread] = value;
  for (uint reach = span / 2; reach > 0; reach /= 2) {
    barrier();
    if (thread % span < reach) {
      float other = thread_results[thread + reach];
      value = maximum ? max(value, other) : value + other;
      thread_results[thread] = value;
    }
  }
  barrier();
  return thread_results[thread - thread % span];
}

float team_sum(float value) { return tree_reduce(value, LANES, false); }
float group_reduce(float value, bool maximum) { return tree_reduce(value, THREADS, maximum); }

#endif

float group_sum(float value) { return group_reduce(value, false); }
float group_max(float value) { return group_reduce(value, true); }
