ingot_component(chat
  SOURCES answer.cpp answer_grammar.cpp answer_reader.cpp assistant.cpp call_format.cpp images.cpp messages.cpp template_traits.cpp tools.cpp
  USES grammar tasks)
