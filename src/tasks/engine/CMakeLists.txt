ingot_component(engine
  SOURCES drafter.cpp engine.cpp fit.cpp job.cpp options.cpp request.cpp scheduler.cpp sequence_store.cpp step.cpp
  USES tasks
  PRIVATE Threads::Threads)
