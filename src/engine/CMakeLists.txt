ingot_component(engine
  SOURCES drafter.cpp engine.cpp fit.cpp hearing.cpp job.cpp options.cpp pace.cpp request.cpp scheduler.cpp
          sequence_store.cpp step.cpp turns.cpp
  USES tasks
  PRIVATE Threads::Threads)
